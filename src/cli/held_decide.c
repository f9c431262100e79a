#include "held_decide.h"

#include <stdio.h>

#include "held_show.h"
#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/held_accept.h"
#include "wsfs/held_shown.h"
#include "wsfs/restore.h"

static int compare_with_path(const void *path, const void *change)
{
    return strcmp(path, ((const struct held_change *)change)->path);
}

/* One of the two is superseded. Whichever came last would overwrite the other for good. */
static int check_not_nested(const struct held_changes *changes, const char *path,
                            struct error *error)
{
    AUTO_FREE char *above = strdup(path);
    if (!above)
        return error_errno(error, ENOMEM, "cannot accept \"%s\"", ESCAPED(path));
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        const struct held_change *whole =
            bsearch(above, changes->items, changes->count, sizeof *whole, compare_with_path);
        if (whole && whole->kind != HELD_REMOVED_DIR)
            return error_set(error, EEXIST,
                             "cannot accept \"%s\": another version of \"%s\" is also held\n"
                             "Discard one of them, or accept the inner one first.",
                             ESCAPED(path), ESCAPED(above));
    }
    return 0;
}

struct acceptance {
    const struct held_decision *decision;
    struct digest *versions; /* of the changes, as they were first checked */
    struct accept_plan plan;
    const struct held_change *unseen; /* the first that no review has shown, or NULL */
};

static void acceptance_free(struct acceptance *self)
{
    free(self->versions);
    accept_plan_free(&self->plan);
}

static int take_version(const struct held_store *held, const struct held_change *change,
                        struct digest *out, struct error *error)
{
    int r = held_version(held, change, out);
    return r < 0 ? error_errno(error, r, "cannot read the held \"%s\"", ESCAPED(change->path)) : 0;
}

static int refuse_changed(const struct held_change *change, struct error *error)
{
    return error_set(error, ESTALE,
                     "cannot accept \"%s\": it has changed since it was shown\n"
                     "Review it again with \"wsfs held\".",
                     ESCAPED(change->path));
}

/* Refuses all changes if it refuses one. */
static int check_all(struct acceptance *self, struct error *error)
{
    const struct held_decision *decision = self->decision;
    for (size_t i = 0; i < decision->changes->count; i++) {
        const struct held_change *change = &decision->changes->items[i];
        int r = held_check(decision->held, change, decision->force, &self->plan, error);
        if (r == 0)
            r = check_not_nested(decision->changes, change->path, error);
        if (r == 0)
            r = take_version(decision->held, change, &self->versions[i], error);
        if (r < 0)
            return r;
        enum held_shown shown = held_shown_check(decision->held, change, &self->versions[i]);
        if (shown == SHOWN_OTHERWISE)
            return refuse_changed(change, error);
        if (shown == SHOWN_NEVER && !self->unseen)
            self->unseen = change;
    }
    return 0;
}

/* The host, or an undo, may have changed a file while this waited for an answer or a lock. */
static int check_again(const struct acceptance *self, struct error *error)
{
    const struct held_decision *decision = self->decision;
    for (size_t i = 0; i < decision->changes->count; i++) {
        const struct held_change *change = &decision->changes->items[i];
        struct digest version = DIGEST_NONE;
        int r = held_check(decision->held, change, decision->force, NULL, error);
        if (r == 0)
            r = take_version(decision->held, change, &version, error);
        if (r < 0 || !digest_equals(&version, &self->versions[i]))
            return r < 0 ? r : refuse_changed(change, error);
    }
    return 0;
}

static bool has_repository(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_true(json_object_get(json_array_get(list, i), "repository")))
            return true;
    return false;
}

static int confirm(struct error *error)
{
    char answer[16] = "";
    (void)fputs("wsfs: accept this? [y/N] ", stderr);
    if (fgets(answer, sizeof answer, stdin) && (answer[0] == 'y' || answer[0] == 'Y'))
        return 0;
    return error_set(error, ECANCELED, "nothing was accepted");
}

/* Shows what was never shown, and any repository. */
static int show_first(const struct acceptance *self, struct error *error)
{
    const struct held_decision *decision = self->decision;
    /* Asked first, since a pager takes standard output over. */
    bool asks = self->unseen && !decision->as_json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    /* Whoever has reviewed means what the review showed, and cannot be asked about the rest. */
    if (self->unseen && !asks && held_is_under_review(decision->held))
        return error_set(error, ESTALE,
                         "cannot accept \"%s\": the review has not shown it\n"
                         "Review it with \"wsfs held\", or name only the paths that you have seen.",
                         ESCAPED(self->unseen->path));

    json_auto_t *list = json_array();
    int r = held_describe_all(decision->held, decision->changes, list, error);
    if (r < 0 || decision->as_json)
        return r < 0 ? r : held_print_json(list, error);
    if (!self->unseen && !has_repository(list))
        return 0;
    r = held_print_text(decision->held, decision->changes, list, error);
    (void)fflush(stdout);
    return r == 0 && asks ? confirm(error) : r;
}

static void print_count(const char *verb, size_t count, unsigned run)
{
    (void)fprintf(stderr, "wsfs: %s %zu change%s.", verb, count, count == 1 ? "" : "s");
    if (run != 0)
        (void)fprintf(stderr, " \"wsfs undo %u\" takes that back.", run);
    (void)fputc('\n', stderr);
}

static int lock_journal(const struct journal *journal, struct error *error)
{
    int lock = journal_lock(journal, "undo");
    return lock < 0 ? error_errno(error, lock, "cannot write the journal in \"%s\"",
                                  ESCAPED(journal->store.path))
                    : lock;
}

/* Drops what is in the workspace now, and names the rest. Returns how many are accepted. */
static size_t drop_accepted(const struct acceptance *self, struct restorer *restorer)
{
    const struct held_decision *decision = self->decision;
    size_t done = 0;
    for (size_t i = decision->changes->count; i-- > 0;) {
        const struct held_change *change = &decision->changes->items[i];
        struct error error;
        int r = held_accept_result(&self->plan, i, &error);
        if (r == 0 && ((r = restorer_begin(restorer)) < 0 ||
                       (r = held_store_drop(decision->held, change, restorer->writer)) < 0))
            error_format_errno(&error, r, "accepted \"%s\", but cannot drop it from the store",
                               ESCAPED(change->path));
        if (r < 0)
            error_print(&error);
        else
            held_shown_forget(decision->held, change);
        done += r == 0;
    }
    return done;
}

int held_accept_all(const struct held_decision *decision, struct error *error)
{
    size_t count = decision->changes->count;
    AUTO(acceptance_free)
    struct acceptance self = {.decision = decision,
                              .versions = calloc(count, sizeof(struct digest))};
    int r = self.versions ? check_all(&self, error)
                          : error_errno(error, ENOMEM, "cannot accept the held changes");
    if (r == 0)
        r = show_first(&self, error);
    AUTO_CLOSE int lock = r < 0 ? r : lock_journal(decision->journal, error);
    r = lock < 0 ? lock : check_again(&self, error);
    if (r < 0)
        return r;

    AUTO(restorer_free)
    struct restorer restorer = {.journal = decision->journal,
                                .description.command = decision->command,
                                .ignores_writers = decision->force};
    restorer_sweep(&restorer);
    r = held_accept(decision->held, &self.plan, &restorer, error);
    size_t done = r == 0 ? drop_accepted(&self, &restorer) : 0;
    unsigned run = restorer_end(&restorer);
    held_end_review_if_done(decision->held);
    for (size_t i = 0; i < restorer.kept.count; i++)
        (void)fprintf(stderr, "wsfs: two versions of a file were saved at once. One is \"%s\".\n",
                      ESCAPED(restorer.kept.items[i]));
    if (done > 0)
        print_count("accepted", done, run);
    if (r == 0 && done < count)
        return error_set(error, ESTALE, "%zu of %zu changes could not be accepted", count - done,
                         count);
    return r;
}

static int discard(const struct held_store *held, const struct held_change *change,
                   struct journal_writer *writer, struct error *error)
{
    int r = held_store_discard(held, change, writer);
    if (r == -ENAMETOOLONG && (r = held_store_discard(held, change, NULL)) == 0)
        (void)fprintf(stderr, "wsfs: \"%s\" is too deep for the journal, and is gone for good.\n",
                      ESCAPED(change->path));
    if (r < 0)
        return error_set(error, r,
                         "cannot discard \"%s\": %s\n"
                         "\"wsfs prune " HELD_PART "\" drops all that is held, and saves nothing.",
                         ESCAPED(change->path), strerror(-r));
    held_shown_forget(held, change);
    return 0;
}

int held_discard_all(const struct held_decision *decision, struct error *error)
{
    const struct held_changes *changes = decision->changes;
    json_auto_t *list = json_array();
    int r = decision->as_json ? held_describe_all(decision->held, changes, list, error) : 0;
    AUTO_CLOSE int lock = r < 0 ? r : lock_journal(decision->journal, error);
    if (lock < 0)
        return lock;

    AUTO(restorer_free)
    struct restorer restorer = {.journal = decision->journal,
                                .description.command = decision->command};
    if (restorer_begin(&restorer) < 0) {
        *error = restorer.failure;
        return error_result(error);
    }
    size_t done = 0;
    /* Backwards, so that the removal of a directory is dropped after those of its entries. */
    for (size_t i = changes->count; r == 0 && i-- > 0; done += r == 0)
        r = discard(decision->held, &changes->items[i], restorer.writer, error);
    unsigned run = restorer_end(&restorer);
    held_end_review_if_done(decision->held);
    if (done > 0)
        print_count("discarded", done, run);
    return r == 0 && decision->as_json ? held_print_json(list, error) : r;
}
