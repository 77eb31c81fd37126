/*
 * One credential's life, in a run's broker and in the service alike: minted and checked, on record, lent for
 * its ttl, kept a little longer, revoked.
 */
#pragma once

#include "broker/ledger.h"
#include "common/digest.h"
#include "providers/provider.h"

#include <event2/event.h>
#include <sys/queue.h>

struct lease {
    LIST_ENTRY(lease) link;
    void *keeper; /* Whoever sees to its end. */
    struct provider *provider;
    const json_t *loan;
    const char *variant;
    struct credential credential;
    struct digest digest;
    bool issued;
    bool redacted; /* By ledger_lend. */
    int note;      /* Holds the lock of common/outstanding.h. */

    /* By clock_elapsed_ms. */
    int64_t born_ms, lend_until_ms, end_ms, issuer_end_ms;
    time_t expires_at;        /* end_ms by the wall clock. */
    int64_t clock_setting_ms; /* By which that goes. */

    const char *end_reason;
    bool revoking;
    bool tried; /* To revoke it, since its end was brought forward. */
    int revoke_result;
    struct error revoke_error;
};

/* After a failed revocation, the wait before the next try. */
#define LEASE_RETRY_MS (15 * INT64_C(1000))

struct mint_outcome {
    /*
     * The callee's; NULL if the issuer made nothing. Whatever it made becomes a lease, so that even a
     * credential that must not be lent gets revoked.
     */
    struct lease *lease;
    const struct error *failure; /* NULL if the lease may be lent. */
    const json_t *details;       /* What the provider said of the credential, or of the failure. */
    bool lost;                   /* The issuer may have made a token besides, whose answer did not arrive. */
};

/*
 * Mints on a thread. What `request` points to must outlive the lease. On failure, `done` is not called.
 */
int lease_mint(struct event_base *base, struct provider *provider, const struct mint_request *request,
               void (*done)(void *data, const struct mint_outcome *outcome), void *data, struct error *error);
/* Revokes on a thread, and leaves the outcome in the lease. On failure it is there now, and `done` is not
 * called. */
int lease_revoke(struct event_base *base, struct lease *lease, void (*done)(void *lease));

/* Whether a token of this provider's that goes astray is one that stint should have revoked, and so reports.
 */
bool lease_can_be_lost(const struct provider *provider);
/* Corrects `expires_at`, if the clock has been set. */
void lease_follow_clock(struct lease *lease);

/* What the lease is for and until when, with no secret. */
json_t *lease_describe(const struct lease *lease);
/* The fields of its `issue` record, which must be on disk before the credential leaves the broker. */
json_t *lease_issue_fields(const struct lease *lease, json_t *requester);
/* The fields of a `revoke` record, after lease_revoke. */
json_t *lease_revoke_fields(const struct lease *lease);

/* Notes a credential that must be revoked, so that it is reported if that never happens. */
int lease_note(struct lease *lease, const struct ledger *ledger, struct error *error);
/* These two write those records into a run's log, and count them. */
int lease_record_issue(struct lease *lease, struct ledger *ledger, json_t *requester, struct error *error);
void lease_record_revoke(struct lease *lease, struct ledger *ledger);
/* For a credential that is dead: removes its note, and the copy by which it was redacted. */
void lease_forget(struct lease *lease, struct ledger *ledger);
void lease_free(struct lease *lease);
