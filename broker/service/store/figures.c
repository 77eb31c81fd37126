/* The store's part of /metrics. No label holds anything of a caller's or of the policy's. */
#include "broker/service/metrics.h"
#include "broker/service/store/parts.h"

#include <inttypes.h>

#define LOANS "stint_loans_total"
#define REVOCATIONS "stint_revocations_total"

/* A family's first row has its help. */
static const struct {
    const char *family;
    const char *labels;
    const char *help;
} counters[COUNTER_COUNT] = {
    [COUNT_ISSUED] = {LOANS, "{outcome=\"issued\"}", "Requests for a loan that a grant allowed."},
    [COUNT_LENT_AGAIN] = {LOANS, "{outcome=\"lent_again\"}", NULL},
    [COUNT_DENIED] = {LOANS, "{outcome=\"denied\"}", NULL},
    [COUNT_LIMITED] = {LOANS, "{outcome=\"limited\"}", NULL},
    [COUNT_FAILED] = {LOANS, "{outcome=\"failed\"}", NULL},
    [COUNT_UNAVAILABLE] = {"stint_store_refusals_total", "",
                           "Requests that the store was in no state to serve."},
    [COUNT_REVOKED] = {REVOCATIONS, "{outcome=\"revoked\"}", "Tries to revoke a token."},
    [COUNT_NOT_REVOKED] = {REVOCATIONS, "{outcome=\"failed\"}", NULL},
    [COUNT_UNRECORDED] = {"stint_records_dropped_total", "", "Refusals and notices that are not in the log."},
};

static void add_gauge(struct buf *out, const char *name, const char *help, size_t value)
{
    metrics_add_figure(out, name, "gauge", help, value);
}

void store_metrics(const struct store *store, struct buf *out)
{
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        const char *family = counters[i].family;
        if (counters[i].help)
            metrics_describe(out, family, "counter", counters[i].help);
        buf_printf(out, "%s%s %" PRIu64 "\n", family, counters[i].labels, store->counts[i]);
    }
    add_gauge(out, "stint_store_up", "Whether the last transaction succeeded.",
              !shared_trouble(store->shared));
    add_gauge(out, "stint_leases", "Live leases, of all replicas.",
              shared_count(store->shared, TABLE_LEASES));
    add_gauge(out, "stint_mints_under_way", "Mints that wait for their issuer.", store->minting);
    add_gauge(out, "stint_blocks", "Blocked callers and repositories.",
              shared_count(store->shared, TABLE_BLOCKED_CALLERS) +
                  shared_count(store->shared, TABLE_BLOCKED_REPOS));
    add_gauge(out, "stint_frozen", "Whether an operator has frozen all issuance.",
              shared_count(store->shared, TABLE_FREEZE));
}
