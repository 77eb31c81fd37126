#include "broker/service/store/held.h"

#include "common/clock.h"

json_t *held_row(const struct store *store, const struct lease *lease, const char *slot, json_t *about)
{
    const struct credential *credential = &lease->credential;
    json_auto_t *inner =
        json_pack("{ss ss* sO* sO* ss so}", "secret", credential->secret.data, "username",
                  credential->username, "parts", credential->parts, "details", credential->details, "slot",
                  slot, "settings", json_deep_copy(lease->provider->settings));
    json_t *described = lease_describe(lease);
    json_object_update_missing(described, about);
    json_int_t offset = shared_now(store->shared) - clock_elapsed_ms();
    return json_pack("{so sb sI sI sI sI ss so*}", "about", described, "revocable",
                     lease->provider->ops->revoke != NULL, "lend_until", lease->lend_until_ms + offset, "end",
                     lease->end_ms + offset, "issuer_end", lease->issuer_end_ms + offset, "expires_at",
                     lease->expires_at + shared_lead_s(store->shared), "reason", lease->end_reason, "sealed",
                     seal_close(&store->setup->seal, lease->digest.hex, inner));
}

const char *held_hash(const json_t *row)
{
    return json_text_or(json_object_get(row, "about"), "token_sha256", "");
}

json_t *held_open(struct store *store, const json_t *row, struct error *error)
{
    const char *hash = held_hash(row);
    json_t *inner = json_object_get(store->opened, hash);
    if (!inner && (inner = seal_open(&store->setup->seal, hash, json_text_or(row, "sealed", ""), error)))
        json_object_set_new(store->opened, hash, inner);
    return inner;
}

json_t *held_ended(json_t *row, const char *reason, int64_t end)
{
    json_t *ended = json_copy(row);
    json_object_update_new(
        ended, json_pack("{si sI ss}", "lend_until", 0, "end", (json_int_t)end, "reason", reason));
    return ended;
}

void held_reseal(struct store *store)
{
    const struct seal_keys *keys = &store->setup->seal;
    const char *hash = NULL;
    json_t *row = NULL;
    json_object_foreach (shared_rows(store->shared, TABLE_LEASES), hash, row) {
        const char *sealed = json_text_or(row, "sealed", "");
        struct error error;
        json_auto_t *inner = seal_is_current(keys, sealed) ? NULL : seal_open(keys, hash, sealed, &error);
        json_t *anew = inner ? seal_close(keys, hash, inner) : NULL;
        if (!anew)
            continue;
        json_t *changed = json_copy(row);
        json_object_set_new(changed, "sealed", anew);
        shared_put(store->shared, TABLE_LEASES, hash, changed);
        shared_insist(store->shared);
    }
}

void held_forget(struct store *store)
{
    const char *hash = NULL;
    json_t *inner = NULL;
    void *next = NULL;
    json_object_foreach_safe (store->opened, next, hash, inner)
        if (!shared_get(store->shared, TABLE_LEASES, hash))
            json_object_del(store->opened, hash);
}
