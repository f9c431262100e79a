#include "table/hashtable.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_SIZE 256

int index_init(struct index *index, uint64_t (*hash)(const struct link *))
{
    struct link **buckets = calloc(FIRST_SIZE, sizeof(struct link *));
    if (!buckets)
        return -ENOMEM;
    *index = (struct index){.buckets = buckets, .size = FIRST_SIZE, .hash = hash};
    return 0;
}

void index_free(struct index *index)
{
    free(index->buckets);
    *index = (struct index){0};
}

static struct link **bucket_of(const struct index *index, const struct link *item)
{
    return &index->buckets[index->hash(item) & (index->size - 1)];
}

static void insert(struct index *index, struct link *item)
{
    struct link **bucket = bucket_of(index, item);
    item->next = *bucket;
    *bucket = item;
}

static void grow(struct index *index)
{
    struct link **buckets = calloc(2 * index->size, sizeof(struct link *));
    if (!buckets)
        return;

    struct index old = *index;
    index->buckets = buckets;
    index->size *= 2;
    for (size_t i = 0; i < old.size; i++) {
        for (struct link *item = old.buckets[i], *next; item; item = next) {
            next = item->next;
            insert(index, item);
        }
    }
    free(old.buckets);
}

void index_add(struct index *index, struct link *item)
{
    if (++index->count > index->size)
        grow(index);
    insert(index, item);
}

void index_remove(struct index *index, struct link *item)
{
    struct link **place = bucket_of(index, item);
    while (*place != item)
        place = &(*place)->next;
    *place = item->next;
    index->count--;
}

uint64_t hash_number(uint64_t number)
{
    number = (number ^ (number >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    number = (number ^ (number >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
    return number ^ (number >> 32);
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = hash_number(seed + size);
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done,
               size - done < sizeof word ? size - done : sizeof word);
        hash = hash_number(hash ^ word);
    }
    return hash;
}

uint64_t hash_name(const void *parent, const char *name)
{
    return hash_bytes((uintptr_t)parent, name, strlen(name));
}
