/* Gives items the ids by which the kernel names them: a slot's number, and above it the count of
 * that slot's earlier uses. So an id shows no address, and one that is outdated finds nothing.
 *
 * The caller locks all but slots_find(). */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Chunks never move, so that they can be read without the lock. */
struct slots {
    struct slot *_Atomic *chunks;
    uint32_t highest;
    uint32_t first_free;
};

int slots_init(struct slots *slots);
void slots_free(struct slots *slots);

/* Returns ITEM's slot, or 0 without memory. The first is slot 1, and its id is 1. */
uint32_t slots_add(struct slots *slots, void *item);
void slots_remove(struct slots *slots, uint32_t slot);

/* Gives ITEM the ID that it had in another process. EBADMSG if that is taken or cannot be. After
 * the last, call slots_list_free() before any other change. */
int slots_restore(struct slots *slots, uint64_t id, void *item);
void slots_list_free(struct slots *slots);

uint64_t slots_id(const struct slots *slots, uint32_t slot);

/* Returns NULL for an id that no item has now. */
void *slots_find(const struct slots *slots, uint64_t id);
