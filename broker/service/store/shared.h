/*
 * The state that replicas share: tables of JSON rows, and the log. Each replica has a whole copy in memory,
 * and reads and changes it only in a step. The steps that are waiting form one transaction: take the
 * backend's lock and catch up with the others, decide, commit, answer. So all steps of all replicas happen in
 * one order, which is the log's, and a busy service writes once for many requests. Waiting happens on a
 * thread.
 */
#pragma once

#include "broker/service/store/backend.h"

#include <sys/queue.h>

enum table {
    TABLE_LEASES,  /* By the token's hash; see held.h. */
    TABLE_HELD,    /* By slot: the lease to lend again. */
    TABLE_MINTING, /* By slot: a mint is under way. */
    TABLE_BEGUN,   /* See begun.h. */
    TABLE_CLOCK,   /* One row: how far shared_now is ahead of the wall clock. */
    TABLE_LIMITS,
    TABLE_APPROVALS,
    TABLE_BLOCKED_CALLERS,
    TABLE_BLOCKED_REPOS,
    TABLE_FREEZE,
    TABLE_COUNT,
};

/* The first member of whatever takes the step. */
struct step {
    STAILQ_ENTRY(step) link;
    /* Reads and writes, and does nothing that cannot be undone. It is not called if the backend is away. */
    void (*decide)(struct step *step);
    /* With a failure, what `decide` wrote is lost, or at least not known to be kept. It may free the step. */
    void (*done)(struct step *step, const char *failure);
};

/* Takes over `backend`, and loads the tables. `*setup` is read anew for each transaction. */
struct shared *shared_open(struct event_base *base, struct backend *backend, struct store_setup *const *setup,
                           struct error *error);
/* Steps that are still waiting fail. */
void shared_free(struct shared *shared);
/* Neither of the step's functions is called before this returns. */
void shared_submit(struct shared *shared, struct step *step);
/* NULL if the last transaction succeeded, else why not. */
const char *shared_trouble(const struct shared *shared);
/* Milliseconds since the epoch, by the clock that all replicas go by. Setting a clock back does not set this
 * back. */
json_int_t shared_now(const struct shared *shared);
/* By how much it is ahead for that reason. Take this off a time that callers are told. */
json_int_t shared_lead_s(const struct shared *shared);

/* Rows never change: put a copy. One whose "until" has passed is as good as gone. */
json_t *shared_get(const struct shared *shared, enum table table, const char *key);
/* All rows by their keys, those whose "until" has passed among them. */
json_t *shared_rows(const struct shared *shared, enum table table);
size_t shared_count(const struct shared *shared, enum table table);

/* The rest is for `decide`. These two take over their last argument; a NULL row is a removal. */
void shared_put(struct shared *shared, enum table table, const char *key, json_t *row);
void shared_record(struct shared *shared, const char *event, json_t *fields);
/* This transaction must be on disk before anyone is answered. */
void shared_insist(struct shared *shared);
/* Removes the rows whose "until" has passed. */
void shared_expire(struct shared *shared);
