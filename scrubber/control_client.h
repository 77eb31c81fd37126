/* The user's side of live runs: making one known, and calling its broker. docs/protocol.md has the calls. */
#pragma once

#include "common/live_runs.h"
#include "scrubber/plan/plan.h"

#define CONTROL_PATIENCE_S 5

/* Makes the run known to `stint ps` and `stint revoke`. A run works without that, so a failure is only said.
 */
struct live_run control_register(const struct plan *plan);

struct control_call {
    const char *operation;
    const char *target, *payload; /* Optional. */
    int patience_s;               /* 0 for the usual. */
};

#define CONTROL_REFUSED (-2)

/*
 * 1, with any `body` of the reply; 0 if the run has no broker at present; -1 if that does not answer; or
 * CONTROL_REFUSED. `body` may be NULL.
 */
int control_call(int folder, const char *run, const struct control_call *call, json_t **body,
                 struct error *error);

/* The live run whose id starts with `start`. NULL if there is none, or more than one. */
json_t *control_find_run(json_t *runs, const char *start, struct error *error);

/* One of the "leases" in a run's status, for people. */
char *lease_words(const json_t *lease);
