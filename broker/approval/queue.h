/* Holds requests until a person answers, and records the answers. docs/approvals.md has the rules. */
#pragma once

#include "broker/approval/answer.h"
#include "broker/approval/question.h"
#include "broker/ledger.h"

#include <event2/event.h>

/* What a client is told while it waits. */
#define APPROVAL_NOTICE                                                                                      \
    "this waits for the user's answer, which they give with `stint approve` in another terminal"

/* It lasts for the call. */
struct verdict {
    bool yes;
    const char *id;  /* Of the `approval` record that decided. NULL if none did. */
    const char *why; /* For a no: a clause for whoever asked. */
};

typedef void approval_done(void *data, const struct verdict *verdict);

/*
 * `settings` is the policy's `approve`, or NULL. `place` tells a person whose requests these are. All must
 * outlive the queue.
 */
struct approvals *approvals_new(struct event_base *base, const json_t *settings, const char *place,
                                struct ledger *ledger);
/* For after the event loop. Whatever still waits is refused. */
void approvals_free(struct approvals *approvals);

/* Takes over the question. `done` is called once. Returns false if that has happened already. */
bool approvals_ask(struct approvals *approvals, json_t *question, approval_done *done, void *data);
/* Its `done` is not called. The request stays, so that a yes serves the client's next try. */
void approvals_withdraw(struct approvals *approvals, const void *data);

/* {waiting: [ID], cut_off: BOOLEAN} */
json_t *approvals_status(const struct approvals *approvals);
/* A waiting request as people and approve.command get it, or NULL. Not the caller's. */
const json_t *approvals_show(const struct approvals *approvals, const char *id);
int approvals_answer(struct approvals *approvals, const char *id, const struct answer *answer,
                     struct error *error);
/* Drops the answers that last, and ends a cut-off. */
int approvals_forget(struct approvals *approvals, struct error *error);
/* Refuses all that waits, and all that comes. `by` is "revoke" or "exit". */
void approvals_close(struct approvals *approvals, const char *by);
