#include "held_show.h"

#include <stdio.h>

#include "held_review.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/held_shown.h"

int held_describe_all(const struct held_store *held, const struct held_changes *changes,
                      json_t *list, struct error *error)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < changes->count; i++)
        r = held_describe(held, &changes->items[i], list, error);
    return r;
}

int held_print_json(json_t *list, struct error *error)
{
    json_auto_t *report = json_pack("{sO}", "changes", list);
    if (json_dumpf(report, stdout, JSON_INDENT(2)) < 0 || putchar('\n') < 0)
        return error_errno(error, errno, "cannot write to standard output");
    return 0;
}

int held_print_text(const struct held_store *held, const struct held_changes *changes,
                    const json_t *list, struct error *error)
{
    AUTO(output_end) struct output output = output_begin();
    held_print(list, &output);
    /* Nobody applies this patch, so it is escaped in a pipe too. */
    const struct output escaping = {.is_terminal = true, .has_colour = output.has_colour};
    AUTO(patch_free) struct patch patch = {.output = &escaping};
    int r = 0;
    for (size_t i = 0; r == 0 && i < changes->count; i++)
        r = held_add_to_patch(held, &changes->items[i], &patch, error);
    return r < 0 ? r : patch_flush(&patch, error);
}

int held_show(const struct held_store *held, const struct held_changes *changes, bool as_json,
              struct error *error)
{
    AUTO_FREE struct digest *versions = calloc(changes->count, sizeof *versions);
    if (!versions)
        return error_errno(error, ENOMEM, "cannot show the held changes");
    /* One that cannot be read keeps a version that is not set, which "accept" refuses. */
    for (size_t i = 0; i < changes->count; i++)
        (void)held_version(held, &changes->items[i], &versions[i]);

    json_auto_t *list = json_array();
    int r = held_describe_all(held, changes, list, error);
    if (r == 0)
        r = as_json ? held_print_json(list, error) : held_print_text(held, changes, list, error);
    for (size_t i = 0; r == 0 && i < changes->count; i++) {
        r = held_shown_remember(held, &changes->items[i], &versions[i]);
        if (r < 0)
            return error_set(error, r,
                             "cannot note in \"%s\" what was shown: %s\n"
                             "Mend that, and review again before you accept anything.",
                             ESCAPED(held->store->path), strerror(-r));
    }
    return r;
}
