/* What a run says, and records, at its start and its end. */
#pragma once

#include "scrubber/plan/plan.h"

/* Writes `run.start`, then says the plan's notices and the start line. */
int announce_start(const struct plan *plan, struct error *error);
/* `summary` is the broker's, or NULL if that died. `dropped` counts others' records. `status` is a wait
 * status. */
void announce_end(const struct plan *plan, json_t *summary, size_t dropped, int status);
/* Closes the record of a run whose sandbox could not be built. */
void announce_failure(const struct plan *plan, const struct error *cause);
