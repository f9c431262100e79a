#include "wsfs/digest.h"

void digest_begin(struct digest_state *state)
{
    (void)crypto_generichash_init(&state->sodium, NULL, 0, sizeof(struct digest));
}

void digest_add(struct digest_state *state, const void *data, size_t size)
{
    (void)crypto_generichash_update(&state->sodium, data, size);
}

struct digest digest_end(struct digest_state *state)
{
    struct digest digest;
    (void)crypto_generichash_final(&state->sodium, digest.bytes, sizeof digest.bytes);
    return digest;
}

struct digest digest_of(const void *data, size_t size)
{
    struct digest digest;
    (void)crypto_generichash(digest.bytes, sizeof digest.bytes, data, size, NULL, 0);
    return digest;
}
