#include "broker/service/oidc/token_cache.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define BUCKETS 4096
/* An entry weighs its token's length and this, which bounds both their number and their claims. */
#define ENTRY_WEIGHT KIB
#define WEIGHT_MOST (4 * MIB)

struct entry {
    LIST_ENTRY(entry) in_bucket;
    TAILQ_ENTRY(entry) by_age;
    struct digest hash;
    size_t weight;
    struct verified verified;
};

struct token_cache {
    LIST_HEAD(, entry) buckets[BUCKETS];
    TAILQ_HEAD(, entry) entries;
    size_t weight;
};

static size_t bucket_of(const struct digest *hash)
{
    return strtoul((char[]){hash->hex[0], hash->hex[1], hash->hex[2], '\0'}, NULL, 16) % BUCKETS;
}

static struct entry *find(const struct token_cache *cache, const struct digest *hash)
{
    struct entry *entry = LIST_FIRST(&cache->buckets[bucket_of(hash)]);
    while (entry && !text_equal(entry->hash.hex, hash->hex))
        entry = LIST_NEXT(entry, in_bucket);
    return entry;
}

static void drop(struct token_cache *cache, struct entry *entry)
{
    LIST_REMOVE(entry, in_bucket);
    TAILQ_REMOVE(&cache->entries, entry, by_age);
    cache->weight -= entry->weight;
    caller_release(&entry->verified.caller);
    free(entry);
}

static void shrink(struct token_cache *cache, size_t weight)
{
    for (struct entry *entry = TAILQ_FIRST(&cache->entries), *next = NULL; entry && cache->weight > weight;
         entry = next) {
        next = TAILQ_NEXT(entry, by_age);
        drop(cache, entry);
    }
}

struct token_cache *token_cache_new(void)
{
    struct token_cache *cache = xcalloc(1, sizeof(*cache));
    TAILQ_INIT(&cache->entries);
    return cache;
}

void token_cache_free(struct token_cache *cache)
{
    shrink(cache, 0);
    free(cache);
}

const struct verified *token_cache_get(const struct token_cache *cache, const struct digest *hash)
{
    const struct entry *entry = find(cache, hash);
    return entry ? &entry->verified : NULL;
}

const struct verified *token_cache_put(struct token_cache *cache, const struct digest *hash, size_t token_len,
                                       struct verified verified)
{
    struct entry *old = find(cache, hash);
    if (old)
        drop(cache, old);
    shrink(cache, WEIGHT_MOST);
    struct entry *entry = xcalloc(1, sizeof(*entry));
    *entry = (struct entry){.hash = *hash, .weight = ENTRY_WEIGHT + token_len, .verified = verified};
    LIST_INSERT_HEAD(&cache->buckets[bucket_of(hash)], entry, in_bucket);
    TAILQ_INSERT_TAIL(&cache->entries, entry, by_age);
    cache->weight += entry->weight;
    return &entry->verified;
}
