/* What the store's parts share. */
#pragma once

#include "broker/service/store/attendant.h"
#include "broker/service/store/shared.h"

enum store_counter {
    COUNT_ISSUED,
    COUNT_LENT_AGAIN,
    COUNT_DENIED,
    COUNT_LIMITED,
    COUNT_FAILED,
    COUNT_UNAVAILABLE,
    COUNT_REVOKED,
    COUNT_NOT_REVOKED,
    COUNT_UNRECORDED,
    COUNTER_COUNT,
};

struct store {
    struct step tick; /* Once a second: hears of the others, and sees to what is due. */
    bool ticking;
    bool tick_again;
    unsigned ticks;
    struct event *timer;

    struct event_base *base;
    char run[17]; /* This process's name in the log. */
    struct store_setup *setup;
    struct shared *shared;
    struct reaper *reaper;
    struct attendant attendant;
    json_t *opened; /* Decrypted tokens, by their hashes. */
    bool resealed;  /* Every lease has been encrypted with this setup's first key. */

    size_t tasks; /* Requests and revocations that a drain waits for. */
    size_t minting;
    json_t *begun; /* The keys in TABLE_BEGUN of errands that are still under way here. */
    uint64_t begun_count;
    bool draining;
    void (*drained)(void *);
    void *drained_data;

    /* Since the last tick. Strangers have their own count, so that they crowd out no caller's records. */
    size_t denials, strangers_denials, denials_dropped;
    uint64_t counts[COUNTER_COUNT];
};

/* Counts a request in. If the store cannot take one now, it answers it instead, and returns false. */
bool store_admit(struct store *store, store_done *done, void *data);
/* Counts a task out. */
void store_task_done(struct store *store);
void store_answer_unavailable(struct store *store, const char *reason, store_done *done, void *data);
/* Brings the next tick forward. */
void store_tick_soon(struct store *store);
