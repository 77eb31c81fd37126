#include "broker/service/store/begun.h"

#include "common/clock.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>

#define DUE_MS (15 * MS_PER_S)
#define RENEW_AFTER_MS (3 * MS_PER_S)

static void put(struct store *store, const char *key, json_t *about)
{
    shared_put(store->shared, TABLE_BEGUN, key,
               json_pack("{so ss sI}", "about", json_copy(about), "run", store->run, "due",
                         shared_now(store->shared) + DUE_MS));
}

void begun_add(struct errand *errand)
{
    struct store *store = errand->store;
    if (!lease_can_be_lost(errand->provider))
        return;
    if (!errand->begun[0])
        (void)snprintf(errand->begun, sizeof(errand->begun), "%s-%" PRIu64, store->run, ++store->begun_count);
    put(store, errand->begun, errand->about);
    json_object_set_new(store->begun, errand->begun, json_true());
}

void begun_remove(struct errand *errand)
{
    shared_put(errand->store->shared, TABLE_BEGUN, errand->begun, NULL);
    if (errand->lost)
        shared_record(errand->store->shared, "lost", json_copy(errand->about));
}

/* Local files belong to one process, so another's row is that of a process that has died. */
static bool is_abandoned(const struct store *store, const json_t *row)
{
    return shared_now(store->shared) >= json_number_at(row, "due") ||
           (store->setup->folder && !text_equal(json_text_at(row, "run"), store->run));
}

void begun_tend(struct store *store)
{
    struct shared *shared = store->shared;
    const char *key = NULL;
    json_t *row = NULL;
    void *next = NULL;
    json_object_foreach_safe (shared_rows(shared, TABLE_BEGUN), next, key, row) {
        json_t *about = json_object_get(row, "about");
        if (json_object_get(store->begun, key)) {
            if (shared_now(shared) >= json_number_at(row, "due") - DUE_MS + RENEW_AFTER_MS)
                put(store, key, about);
        } else if (is_abandoned(store, row)) {
            shared_record(shared, "lost", json_copy(about));
            shared_put(shared, TABLE_BEGUN, key, NULL);
        }
    }
}
