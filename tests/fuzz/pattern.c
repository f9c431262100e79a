/* The first line is a path, and the others are patterns. Nothing can be changed below what
 * cannot be changed itself. */
#include "../../src/policy/automaton.h"
#include "fuzz.h"

static void walk(struct rules *rules, char *path, bool fold)
{
    const struct rule_state *state = rules_root(rules);
    for (char *name; state && (name = strsep(&path, "/"));) {
        struct refusal refusal;
        bool was_protected = rules_check(state, ACTION_MODIFY, &refusal) < 0;
        const struct rule_state *next = rules_step(rules, state, name, path != NULL, fold);
        REQUIRE(next == rules_step(rules, state, name, path != NULL, fold));
        if (next && was_protected)
            REQUIRE(rules_check(next, ACTION_MODIFY, &refusal) < 0);
        if (next && rules_check_move(state, next, &refusal) < 0)
            require_printable(refusal.rule);
        state = next;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    char *rest = text;
    char *path = strsep(&rest, "\n");

    struct error error;
    struct rules *rules = rules_create();
    REQUIRE(rules && rules_add_list(rules, TREE_EXCEPTIONS, &error) == 1);
    for (const char *pattern; (pattern = strsep(&rest, "\n"));)
        if (rules_add_pattern(rules, RULE_PROTECT, 1, pattern, "fuzz", &error) < 0)
            require_printable(error.text);

    if (rules_settle(rules, &error) == 0)
        walk(rules, path, size % 2);
    rules_destroy(rules);
    return 0;
}
