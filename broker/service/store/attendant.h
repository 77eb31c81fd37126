/* Sees to the log every few seconds, on a thread: checkpoints, rotation, retention and forwarding. */
#pragma once

#include "broker/service/store/pq.h"
#include "broker/service/store/setup.h"

struct attendant {
    struct event_base *base;
    const char *run;
    void (*finished)(void *); /* Set once the next round is to be the last. */
    void *data;
    bool busy;
    bool troubled;
    int64_t next_ms;

    /* These belong to the thread while `busy`. */
    struct store_setup *setup;
    bool last;
    struct pq pq;
    int result;
    struct error error;
};

/* Starts a round, if one is due. */
void attendant_tick(struct attendant *attendant, struct store_setup *setup);
/* A last round, which signs whatever is unsigned. */
void attendant_finish(struct attendant *attendant, struct store_setup *setup, void (*finished)(void *),
                      void *data);
