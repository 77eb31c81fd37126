/*
 * `approve.confirm: [mint]` at the service. A question is a row of TABLE_APPROVALS under its slot, so that
 * any replica can take the answer, and any can act on it when the caller asks again. All of this is for
 * steps.
 */
#pragma once

#include "broker/service/store/shared.h"

enum approval {
    APPROVAL_UNASKED,
    APPROVAL_WAITING,
    APPROVAL_GIVEN,
    APPROVAL_REFUSED,
};

/* `*id` is set unless nothing was asked. It lasts as long as the row. */
enum approval approval_state(const struct shared *shared, const char *slot, const char **id);
/* Takes over `about`, which is as in held.h. */
int approval_ask(struct shared *shared, const char *slot, json_t *about, int64_t timeout_ms,
                 struct error *error);
/* An answer serves once. */
void approval_use_up(struct shared *shared, const char *slot);

/* By their ids. */
json_t *approvals_waiting(const struct shared *shared);
int approval_answer(struct shared *shared, const char *id, bool allow, json_t *who, struct error *error);
/* No answer in time is a no. */
void approvals_time_out(struct shared *shared);
