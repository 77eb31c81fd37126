/*
 * Has stint-broker sign, rotate and forward the log. It gets {audit, network} on its standard input. A launch
 * never waits for it, and an exit waits a second at most.
 */
#pragma once

#include "scrubber/plan/plan.h"

struct upkeep {
    int lifeline; /* -1 if no process attends to the log. */
};

/* With audit.forward, starts the process that forwards while the run lasts. */
struct upkeep upkeep_begin(const struct plan *plan);
/* The same for a process that may never exit, so also without audit.forward. */
struct upkeep upkeep_start(const struct plan *plan);
/* Has it deliver the rest; or starts one, if a checkpoint is due. It says what fails. */
void upkeep_end(const struct plan *plan, struct upkeep *upkeep);

/* The input of `stint-broker upkeep`. This runs the commands that secrets come from. */
json_t *upkeep_brief(const struct plan *plan, struct error *error);
