#include "wsfs/rules.h"

struct rule_state {
    int unused;
};

static const struct rule_state unruled;

const struct rule_state *rules_root(struct rules *rules)
{
    (void)rules;
    return &unruled;
}

const struct rule_state *rules_step(struct rules *rules, const struct rule_state *dir,
                                    const char *name, bool is_dir, bool fold)
{
    (void)rules, (void)name, (void)is_dir, (void)fold;
    return dir;
}

int rules_check(const struct rule_state *state, enum rule_action action, struct refusal *refusal)
{
    (void)state, (void)action, (void)refusal;
    return 0;
}

int rules_check_move(const struct rule_state *from, const struct rule_state *to,
                     struct refusal *refusal)
{
    (void)from, (void)to, (void)refusal;
    return 0;
}
