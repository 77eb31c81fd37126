/* Where the tables and the log are kept. These calls block, and are made by one thread at a time. */
#pragma once

#include "broker/service/store/setup.h"

/* One transaction. A change is [TABLE, KEY, ROW], where a null row is a removal. */
struct batch {
    struct store_setup *setup;

    /* Filled in by `begin`. */
    json_t *news;    /* The changes that other replicas have made since the last transaction. */
    bool whole;      /* The news are all that there is: forget the rest. */
    int64_t skew_ms; /* The clock that all replicas go by, less this machine's. */
    bool hopeless;   /* With a failure: it lies in the settings, and waiting will not mend it. */

    /* For `commit`. */
    json_t *changes;
    json_t *records; /* As audit_append_batch takes them. */
    bool durable;    /* Otherwise it is enough that they outlive the process. */
};

struct backend {
    /* Other processes write too, so every transaction needs `begin`. Otherwise only the first does. */
    bool replicated;
    /* No other replica gets past this until `commit` has returned. */
    int (*begin)(struct backend *backend, struct batch *batch, struct error *error);
    /* All or nothing. After a failure, a replicated backend's next news are whole. */
    int (*commit)(struct backend *backend, struct batch *batch, struct error *error);
    /* Optional, and for the event loop: commits a batch that needs no waiting, or leaves it for `commit`. */
    bool (*commit_at_once)(struct backend *backend, struct batch *batch);
    void (*free)(struct backend *backend);
};

/* `run` is what the records carry. It must outlive the backend. */
struct backend *files_open(const struct store_setup *setup, const char *run, struct error *error);
struct backend *postgres_open(const char *run);

/* Makes a list of changes to `all`, an object of objects. */
void changes_apply(json_t *all, json_t *changes);
