/* One minted credential's life: on record, lent for its ttl, kept a little longer, revoked. */
#pragma once

#include "broker/ledger.h"
#include "common/digest.h"
#include "providers/provider.h"

#include <sys/queue.h>

struct lease {
    LIST_ENTRY(lease) link;
    struct lender *lender;
    struct provider *provider;
    const json_t *loan;
    const char *variant;
    struct credential credential;
    struct digest digest;
    bool issued;
    int note; /* Holds the lock of common/outstanding.h. */

    /* By clock_elapsed_ms. */
    int64_t born_ms, lend_until_ms, end_ms, issuer_end_ms;
    time_t expires_at; /* end_ms by the wall clock. */

    const char *end_reason;
    bool revoking;
    int revoke_result;
    struct error revoke_error;
};

/* Takes over the credential's contents. */
struct lease *lease_new(struct provider *provider, const json_t *loan, struct credential *credential);
/* Notes a credential that must be revoked, so that it is reported if that never happens. */
int lease_note(struct lease *lease, const struct ledger *ledger, struct error *error);
/* Puts the `issue` record on disk. Until this has succeeded, the credential must not leave the broker. */
int lease_record_issue(struct lease *lease, struct ledger *ledger, json_t *requester, struct error *error);
/* Records the outcome of a revocation. */
void lease_record_revoke(struct lease *lease, struct ledger *ledger);
void lease_free(struct lease *lease);
