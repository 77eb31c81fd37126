/* The ticket of one waiting request, shared by the queue's own files: how it is shown, taken to people, and
 * recorded. */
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
    TAILQ_HEAD(, ticket) requests;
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

struct ticket {
    TAILQ_ENTRY(ticket) link;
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
struct ticket *ticket_new(struct approvals *approvals, json_t *question);
void ticket_free(struct ticket *request);
/* Tells people of it, by every way that there is. -1 if approve.command cannot be started. */
int ticket_announce(struct ticket *request, struct error *error);
/* Tells people that this request began a cut-off. */
void ticket_announce_flood(const struct ticket *request);
/* The clause that tells the sandbox of a no. */
char *ticket_explain(const struct ticket *request, const struct answer *answer);
int ticket_record(const struct ticket *request, const struct answer *answer, const char *why,
                  struct error *error);
