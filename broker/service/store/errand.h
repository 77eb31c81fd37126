/* One request for a loan, on its way: lend.c decides it, and issue.c sees a mint through. */
#pragma once

#include "broker/service/store/held.h"

/* What is to happen once the errand's step is committed. */
enum sequel {
    SEQUEL_ANSWER,
    SEQUEL_WAIT, /* For the same holder's mint, here or on another replica. */
    SEQUEL_MINT,
};

struct errand {
    struct step step;
    struct store *store;
    struct store_setup *setup;
    store_done *done;
    void *data;

    json_t *about; /* As in held.h, as far as it is known before a mint. */
    json_t *details;
    json_t *loan;
    char *variant;
    bool fresh, own, modest;
    const struct source *source;
    struct digest caller; /* Its key among the limits. */
    struct digest slot;   /* Of the holder and all that it asks for. */
    bool counted;

    enum sequel sequel;
    enum store_outcome outcome;
    int64_t retry_after_s;
    long issuer_status;
    struct error reason;
    json_t *row;   /* Of the lease. */
    json_t *inner; /* What is sealed in it. */

    /* Of a mint. */
    struct provider *provider;
    unsigned mints;
    struct lease *lease;
    bool failed, lost;
    char begun[48]; /* Its key in TABLE_BEGUN, or empty. */
    json_t *said;   /* The provider's details. */
};

/* For a step. The reason is in the errand already. */
void errand_refuse(struct errand *errand, enum store_outcome outcome, int64_t retry_after_s);
/* For a step: picks a provider and makes a mint the sequel, or refuses. */
void errand_plan_mint(struct errand *errand);
/* For a step: adds the request's own fields, and takes over `fields`. */
void errand_record(struct errand *errand, const char *event, json_t *fields);
/* A step's `done`: goes on to the sequel. */
void errand_go_on(struct step *step, const char *failure);

/* Mints, puts the lease on record, and goes on. */
void errand_mint(struct errand *errand);
