/* A chained hash table of items that begin with a struct link. The caller locks it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct link {
    struct link *next;
};

struct index {
    struct link **buckets;
    size_t size; /* a power of two */
    size_t count;
    uint64_t (*hash)(const struct link *);
};

int index_init(struct index *index, uint64_t (*hash)(const struct link *));
void index_free(struct index *index);

/* Cannot fail: without memory to grow, the chains get longer. */
void index_add(struct index *index, struct link *item);
void index_remove(struct index *index, struct link *item);

/* The chain on which items with HASH lie, among others. */
static inline struct link *index_chain(const struct index *index, uint64_t hash)
{
    return index->buckets[hash & (index->size - 1)];
}

uint64_t hash_number(uint64_t number);
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);

/* Seeded with PARENT's address, so that a user of the mount cannot choose names that collide. */
uint64_t hash_name(const void *parent, const char *name);
