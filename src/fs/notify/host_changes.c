#include "notify/host_changes.h"

#include <stdlib.h>
#include <string.h>

#define MAX_CHANGES 16384

static uint64_t hash_of_change(const struct link *link)
{
    const struct change *change = (const struct change *)link;
    return hash_name(change->place.dir, change->place.name);
}

int changes_init(struct changes *changes, struct nodes *nodes)
{
    *changes = (struct changes){.nodes = nodes, .end = &changes->first};
    return index_init(&changes->by_place, hash_of_change);
}

void changes_free(struct changes *changes)
{
    for (struct change *change; (change = changes_take(changes));)
        change_free(changes->nodes, change);
    index_free(&changes->by_place);
}

static bool is_same_place(struct place one, struct place other)
{
    return one.dir == other.dir && (!one.dir || strcmp(one.name, other.name) == 0);
}

static struct change *find(const struct changes *changes, const struct change *wanted)
{
    struct link *link = index_chain(&changes->by_place, hash_of_change(&wanted->link));
    for (; link; link = link->next) {
        struct change *change = (struct change *)link;
        if (is_same_place(change->place, wanted->place) &&
            is_same_place(change->from, wanted->from) &&
            !((change->kinds ^ wanted->kinds) & CHANGE_UNHEARD))
            return change;
    }
    return NULL;
}

struct change *changes_add(struct changes *changes, const struct change *change)
{
    struct change *copy = find(changes, change);
    if (copy) {
        copy->kinds |= change->kinds;
        return copy;
    }

    const char *from = change->from.dir ? change->from.name : "";
    size_t size = sizeof *copy + strlen(change->place.name) + strlen(from) + 2;
    copy = changes->by_place.count < MAX_CHANGES ? calloc(1, size) : NULL;
    if (!copy)
        return NULL;
    char *second = stpcpy(copy->text, change->place.name) + 1;
    stpcpy(second, from);
    copy->place = (struct place){node_ref(changes->nodes, change->place.dir), copy->text};
    copy->from = (struct place){node_ref(changes->nodes, change->from.dir), second};
    copy->kinds = change->kinds;

    index_add(&changes->by_place, &copy->link);
    *changes->end = copy;
    changes->end = &copy->next;
    return copy;
}

struct change *changes_take(struct changes *changes)
{
    struct change *change = changes->first;
    if (!change)
        return NULL;
    changes->first = change->next;
    if (!changes->first)
        changes->end = &changes->first;
    index_remove(&changes->by_place, &change->link);
    return change;
}

void change_free(struct nodes *nodes, struct change *change)
{
    node_unref(nodes, change->place.dir);
    node_unref(nodes, change->from.dir);
    free(change);
}
