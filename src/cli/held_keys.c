#include "held_keys.h"

#include <ctype.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/escape.h"
#include "wsfs/git_review.h"

#define MAX_CONFIG_SIZE ((uint64_t)1 << 20)

json_t *json_escaped(const char *text)
{
    size_t size = 4 * strlen(text) + 8;
    AUTO_FREE char *escaped = malloc(size);
    return escaped ? json_string(escape_text(escaped, size, text)) : NULL;
}

struct configuration {
    json_t *variables; /* in the order of the file */
    json_t *by_key;    /* in lower case, since git takes most spellings of a key for one */
};

static void configuration_free(struct configuration *configuration)
{
    json_decref(configuration->variables);
    json_decref(configuration->by_key);
}

static int add_variable(void *context, const char *key, const char *value, enum git_risk risk)
{
    static const char *const risks[] = {
        [GIT_RISK_MAY_RUN] = "may-run", [GIT_RISK_RUNS] = "runs", [GIT_RISK_INCLUDES] = "includes"};
    struct configuration *configuration = context;
    json_auto_t *variable =
        json_pack("{so so sb ss?}", "key", json_escaped(key), "value",
                  json_escaped(value ? value : ""), "bare", !value, "risk", risks[risk]);
    AUTO_FREE char *lower =
        variable ? strdup(json_string_value(json_object_get(variable, "key"))) : NULL;
    if (!lower)
        return -ENOMEM;
    for (char *letter = lower; *letter != '\0'; letter++)
        *letter = (char)tolower((unsigned char)*letter);

    if (!json_object_get(configuration->by_key, lower))
        json_object_set_new(configuration->by_key, lower, json_array());
    int r = json_array_append(json_object_get(configuration->by_key, lower), variable) |
            json_array_append(configuration->variables, variable);
    return r != 0 ? -ENOMEM : 0;
}

static int parse(struct content *content, struct configuration *out)
{
    *out = (struct configuration){json_array(), json_object()};
    if (!content)
        return 0;
    int r = content->size > MAX_CONFIG_SIZE ? -EFBIG : content_load(content);
    return r < 0 ? r : git_review_config(content->data, content->size, add_variable, out);
}

/* The last value of a key wins, so all that follow its first difference count as changed. */
static int mark_changes(const struct configuration *one, const struct configuration *other,
                        const char *change)
{
    int r = 0;
    const char *key = NULL;
    json_t *values = NULL;
    json_object_foreach(one->by_key, key, values)
    {
        const json_t *others = json_object_get(other->by_key, key);
        bool differs = false;
        for (size_t i = 0; i < json_array_size(values); i++) {
            json_t *variable = json_array_get(values, i);
            differs |= !json_equal(variable, json_array_get(others, i));
            if (differs)
                r |= json_object_set_new(variable, "change", json_string(change));
        }
    }
    return r;
}

static int add_marked(json_t *list, const struct configuration *configuration)
{
    int r = 0;
    for (size_t i = 0; i < json_array_size(configuration->variables); i++) {
        json_t *variable = json_array_get(configuration->variables, i);
        if (json_object_get(variable, "change"))
            r |= json_array_append(list, variable);
    }
    return r;
}

json_t *held_compare_keys(struct content *old, struct content *new)
{
    AUTO(configuration_free) struct configuration before = {0};
    AUTO(configuration_free) struct configuration after = {0};
    json_auto_t *list = json_array();
    if (parse(old, &before) < 0 || parse(new, &after) < 0 ||
        mark_changes(&before, &after, "removed") != 0 ||
        mark_changes(&after, &before, "added") != 0 || add_marked(list, &before) != 0 ||
        add_marked(list, &after) != 0)
        return NULL;
    return json_array_size(list) > 0 ? json_incref(list) : NULL;
}
