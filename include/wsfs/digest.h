/* BLAKE2b, for whatever decides that two contents are the same. A sandbox chooses the bytes, so no
 * weaker hash will do there. */
#pragma once

#include <sodium.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct digest {
    unsigned char bytes[crypto_generichash_BYTES];
};

struct digest_state {
    crypto_generichash_state sodium;
};

void digest_begin(struct digest_state *state);
void digest_add(struct digest_state *state, const void *data, size_t size);
struct digest digest_end(struct digest_state *state);

struct digest digest_of(const void *data, size_t size);

static inline bool digest_equals(const struct digest *one, const struct digest *other)
{
    return memcmp(one->bytes, other->bytes, sizeof one->bytes) == 0;
}
