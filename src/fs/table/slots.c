#include "table/slots.h"

#include <errno.h>
#include <stdlib.h>

#define SLOTS_PER_CHUNK (1U << 14)
#define MAX_CHUNKS (1U << 14)

struct slot {
    void *_Atomic item;
    _Atomic uint32_t generation;
    uint32_t next_free;
};

static struct slot *slot_at(const struct slots *slots, uint32_t number)
{
    uint32_t index = number / SLOTS_PER_CHUNK;
    struct slot *chunk = index < MAX_CHUNKS ? slots->chunks[index] : NULL;
    return chunk ? &chunk[number % SLOTS_PER_CHUNK] : NULL;
}

int slots_init(struct slots *slots)
{
    *slots = (struct slots){.chunks = calloc(MAX_CHUNKS, sizeof *slots->chunks)};
    return slots->chunks ? 0 : -ENOMEM;
}

void slots_free(struct slots *slots)
{
    for (uint32_t i = 0; slots->chunks && i <= slots->highest / SLOTS_PER_CHUNK; i++)
        free(slots->chunks[i]);
    free((void *)slots->chunks);
}

static struct slot *make_slot(struct slots *slots, uint32_t number)
{
    uint32_t index = number / SLOTS_PER_CHUNK;
    if (index < MAX_CHUNKS && !slots->chunks[index])
        slots->chunks[index] = calloc(SLOTS_PER_CHUNK, sizeof(struct slot));
    return slot_at(slots, number);
}

uint32_t slots_add(struct slots *slots, void *item)
{
    uint32_t number = slots->first_free ? slots->first_free : slots->highest + 1;
    struct slot *slot = make_slot(slots, number);
    if (!slot)
        return 0;

    if (slots->first_free)
        slots->first_free = slot->next_free;
    else
        slots->highest = number;
    slot->item = item;
    return number;
}

void slots_remove(struct slots *slots, uint32_t slot)
{
    struct slot *freed = &slots->chunks[slot / SLOTS_PER_CHUNK][slot % SLOTS_PER_CHUNK];
    freed->item = NULL;
    freed->generation++;
    freed->next_free = slots->first_free;
    slots->first_free = slot;
}

int slots_restore(struct slots *slots, uint64_t id, void *item)
{
    uint32_t number = (uint32_t)id;
    if (number == 0 || number / SLOTS_PER_CHUNK >= MAX_CHUNKS)
        return -EBADMSG;
    for (; slots->highest < number; slots->highest++)
        if (!make_slot(slots, slots->highest + 1))
            return -ENOMEM;
    struct slot *slot = slot_at(slots, number);
    if (slot->item)
        return -EBADMSG;
    slot->item = item;
    slot->generation = (uint32_t)(id >> 32);
    return 0;
}

void slots_list_free(struct slots *slots)
{
    slots->first_free = 0;
    for (uint32_t number = slots->highest; number > 0; number--) {
        struct slot *slot = slot_at(slots, number);
        if (!slot->item) {
            slot->next_free = slots->first_free;
            slots->first_free = number;
        }
    }
}

uint64_t slots_id(const struct slots *slots, uint32_t slot)
{
    return (uint64_t)slot_at(slots, slot)->generation << 32 | slot;
}

void *slots_find(const struct slots *slots, uint64_t id)
{
    const struct slot *slot = slot_at(slots, (uint32_t)id);
    return slot && slot->generation == id >> 32 ? slot->item : NULL;
}
