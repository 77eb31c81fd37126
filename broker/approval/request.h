/* One waiting request, shared by the queue's own files: how it is shown, taken to people, and recorded. */
#pragma once

#include "broker/approval/memory.h"
#include "broker/approval/queue.h"
#include "common/digest.h"

#include <sys/queue.h>

struct approvals {
    struct event_base *base;
    const json_t *settings;
    const char *place;
    struct ledger *ledger;
    TAILQ_HEAD(, request) requests;
    struct memory memory;
    size_t asked;   /* Since the start, or since a person had it forget. */
    size_t unasked; /* During a cut-off, and not yet on record. */
    const char *closed_by;
};

struct asker {
    LIST_ENTRY(asker) link;
    approval_done *done;
    void *data;
};

struct request {
    TAILQ_ENTRY(request) link;
    struct approvals *approvals;
    char id[9];
    json_t *question;
    json_t *shown;
    struct digest scope, exact;
    time_t asked_at;
    int64_t deadline_ms;
    size_t shared_by;
    LIST_HEAD(, asker) askers; /* The latest first. */
    struct event *timer;
    struct courier *command, *desktop;
};

/* Takes over the question. */
struct request *request_new(struct approvals *approvals, json_t *question);
void request_free(struct request *request);
/* Tells people of it, by every way that there is. -1 if approve.command cannot be started. */
int request_announce(struct request *request, struct error *error);
/* Tells people that this request began a cut-off. */
void request_announce_flood(const struct request *request);
/* The clause that tells the sandbox of a no. */
char *request_explain(const struct request *request, const struct answer *answer);
int request_record(const struct request *request, const struct answer *answer, const char *why,
                   struct error *error);
