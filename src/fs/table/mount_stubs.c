#include "table/mount_stubs.h"

#include <stdio.h>
#include <string.h>

#include "wsfs/cleanup.h"
#include "wsfs/path.h"

/* Far from the numbers that filesystems give out, and from each other's. */
#define FIRST_INO (UINT64_C(1) << 62)

static int add_stub(struct mount_stubs *stubs, struct nodes *nodes, struct rules *rules,
                    const char *path)
{
    struct mount_stub *stub = &stubs->items[stubs->count];
    struct lookup_result seen = {.state = rules_root(rules)};
    bool is_dir = false;
    size_t length = 0;
    for (const char *rest = path, *name; (name = path_next(&rest, &length));) {
        (void)snprintf(stub->name, sizeof stub->name, "%.*s", (int)length, name);
        is_dir = name[length] == '/';
        seen.state = rules_step(rules, seen.state, stub->name, is_dir, false);
        if (!seen.state)
            return -ENOMEM;
    }
    if (rules_check(seen.state, ACTION_SEE, &(struct refusal){0}) < 0)
        return 0;

    stub->rule = rules_mountpoint(seen.state);
    const struct rule_state *held = rules_when_held(seen.state);
    stub->held_rule = held ? rules_mountpoint(held) : NULL;
    stub->path = path;
    stub->st = node_saved_stat(nodes, nodes->root);
    stub->st.st_ino = FIRST_INO + stubs->count;
    stub->st.st_mode = is_dir ? S_IFDIR | 0755 : S_IFREG | 0644;
    stub->st.st_nlink = is_dir ? 2 : 1;
    stub->st.st_size = 0;
    seen.stat.st = stub->st;
    int r = nodes_learn(nodes, &seen, 0, &stub->node);
    if (r < 0)
        return r;
    node_save_stat(nodes, stub->node, &stub->st);
    stubs->count++;
    return 0;
}

int mount_stubs_init(struct mount_stubs *stubs, struct nodes *nodes, struct rules *rules,
                     const struct strlist *paths)
{
    *stubs = (struct mount_stubs){.items = calloc(paths->count + 1, sizeof *stubs->items)};
    int r = stubs->items ? 0 : -ENOMEM;
    for (size_t i = 0; r == 0 && i < paths->count; i++)
        r = add_stub(stubs, nodes, rules, paths->items[i]);
    return r;
}

void mount_stubs_free(struct mount_stubs *stubs)
{
    free(stubs->items);
    *stubs = (struct mount_stubs){0};
}

const struct mount_stub *mount_stub_for(const struct mount_stubs *stubs,
                                        const struct rule_state *state)
{
    const char *rule = state ? rules_mountpoint(state) : NULL;
    for (size_t i = 0; rule && i < stubs->count; i++)
        if (stubs->items[i].rule == rule || stubs->items[i].held_rule == rule)
            return &stubs->items[i];
    return NULL;
}

const struct mount_stub *mount_stub_of(const struct mount_stubs *stubs, const struct node *node)
{
    const struct mount_stub *stub = stubs->count > 0 ? mount_stub_for(stubs, node->state) : NULL;
    return stub && stub->node == node ? stub : NULL;
}
