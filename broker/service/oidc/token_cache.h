/* Tokens that have been verified, by their hash, so that a signature is checked once. The oldest make room.
 */
#pragma once

#include "broker/service/caller.h"

struct verified {
    struct caller *caller;
    size_t issuer;         /* Its index in service.issuers. */
    uint64_t keys_version; /* Of the keys that verified it. */
    bool addressed;        /* To this service. */
};

struct token_cache *token_cache_new(void);
void token_cache_free(struct token_cache *cache);

/* Valid until the next put; or NULL. */
const struct verified *token_cache_get(const struct token_cache *cache, const struct digest *hash);
/* Takes over the reference to the caller, and replaces any entry for the hash. */
const struct verified *token_cache_put(struct token_cache *cache, const struct digest *hash, size_t token_len,
                                       struct verified verified);
