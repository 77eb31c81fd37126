/*
 * The service after its decision: leases, limits, blocks, approvals and the log, in local files or in
 * PostgreSQL. All but store_prepare and store_setup_free is for the event loop's thread, which only
 * store_open blocks. docs/service-operations.md describes the behaviour.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

#include <event2/event.h>
#include <time.h>

enum store_outcome {
    STORE_OK,
    STORE_INVALID,     /* An operator's arguments are wrong. */
    STORE_DENIED,      /* Blocked, frozen, not approved, or beyond the person's own permission. */
    STORE_PENDING,     /* An operator has yet to approve: the caller is to send the same request again. */
    STORE_LIMITED,     /* The caller's limit, or the issuer's. */
    STORE_FAILED,      /* The issuer refused, or did not answer. */
    STORE_UNAVAILABLE, /* The database or the log is away, or the service is stopping. */
};

/* Nothing in it outlives the call that it is given to. */
struct store_answer {
    enum store_outcome outcome;
    const char *reason;    /* Unless STORE_OK. For operators only; a refused loan has it on record already. */
    int64_t retry_after_s; /* Above 0 if pending, limited or unavailable. */
    long issuer_status; /* With STORE_FAILED, GitHub's, or 0: 404 if the App is not installed, 422 if it lacks
                           something. */

    /* Of a loan. See struct credential for the first three. */
    const char *secret;
    const char *username;
    json_t *parts;
    json_t *permissions; /* Less than the loan's, where the person's own permission is. */
    const char *role;    /* That person's, or NULL; see providers/github_person.h. */
    time_t expires_at;
    time_t lent_until; /* From then on, asking again brings a new token. */
    bool revocable;

    json_t *result; /* Of an operator's action. */
};

/* Called exactly once, perhaps before the function that was given it returns. */
typedef void store_done(void *data, const struct store_answer *answer);

/* The store copies the strings and keeps references to the JSON, which must not change afterwards. */
struct store_request {
    const char *id; /* The records' "request". */
    /*
     * {issuer, subject}, by which limits and blocks go; "login" if a claim names a person on GitHub, whose
     * own permission then caps the token; "user" for ${user}, by default the subject; and anything else that
     * is worth recording. It is the records' "requester".
     */
    json_t *caller;
    /* Tells apart holders with one subject, such as two jobs of one branch: they get different tokens. */
    const char *instance;
    /*
     * See common/policy/loans.h; as narrowed by the request. For a github-app it may have "repositories": the
     * names, without their owner, that the token is for in place of "repo"; an empty list for all of them.
     */
    json_t *loan;
    const char *variant; /* NULL, or one of the loan's "variants". */
    json_t *details;     /* NULL, or further fields for `issue` and `deny`. A `lend` takes only "peer". */
    bool fresh;          /* Mint, whatever is held, and lend the token to no later request. */
    bool own;            /* For the service's own use: no approval, and no limit but the issuer's. */
    bool modest; /* With `own`: the caller who causes it has caused few, so it may use an App's reserve. */
};

/*
 * What the store takes from a policy: providers, keys, limits. Its "network" must be as common/network.h has
 * it. This may block, and may run on any thread.
 */
struct store_setup *store_prepare(json_t *policy, struct error *error);
void store_setup_free(struct store_setup *setup);

/* Takes over `setup`. A database that is away is no failure: the store is not ready until it is back. */
struct store *store_open(struct event_base *base, struct store_setup *setup, struct error *error);
/* Takes over `setup`. Leases stay. The state and the log must be where they were. */
void store_reload(struct store *store, struct store_setup *setup);
/* Refuses new requests, and calls `done` once those under way have their answers and records. Leases stay. */
void store_drain(struct store *store, void (*done)(void *), void *data);
/* Only if workers_busy() is false. */
void store_free(struct store *store);

/* Lends a lease that this holder has, or mints one. Writes the `lend`, `issue` or `deny` record first. */
void store_lend(struct store *store, const struct store_request *request, store_done *done, void *data);
/* STORE_DENIED if the caller is blocked. Nothing is recorded. `caller` must last until `done`. */
void store_check_caller(struct store *store, const json_t *caller, store_done *done, void *data);
/* Whether the token is out and not yet ending, as this replica last heard. It costs no transaction. */
bool store_has_lent(const struct store *store, const char *token);
/* Revokes a token for whoever shows it. STORE_OK once it is dead; as in RFC 7009, also if it is unknown. */
void store_revoke(struct store *store, const char *request_id, const char *token, store_done *done,
                  void *data);
/*
 * Appends a record, such as the `deny` of a request that never reached store_lend. Takes over `fields`. A
 * flood of `deny` is counted, not written. `done` may be NULL.
 */
void store_record(struct store *store, const char *event, json_t *fields, store_done *done, void *data);
/* Counts a `deny` that is not to be written. */
void store_drop_denial(struct store *store);
/* An action of operators.c's table, for a caller who is known to be an operator. STORE_DENIED, which is not
 * recorded, if it is blocked. */
void store_operate(struct store *store, const char *request_id, json_t *caller, const char *action,
                   json_t *arguments, store_done *done, void *data);

/* Of a caller's requests beyond its limit, only so many in each period are recorded. */
#define EXCESS_RECORDED 10

struct store_limit {
    int64_t requests, handshakes, per_ms;
};

struct store_limit store_limit(const struct store *store);

/* NULL if the store is ready, else why not. */
const char *store_trouble(const struct store *store);
/* Appends the store's figures in Prometheus's text format. */
void store_metrics(const struct store *store, struct buf *out);
