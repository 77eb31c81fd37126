/* The two halves of `stint explain`. Both read the plan that a launch would carry out. */
#pragma once

#include "scrubber/plan/plan.h"

/* {SECTION: [LINE, ...]} */
json_t *explain_boundary(const struct plan *plan);
/* {kind, target, decision, rule}, and maybe "remedy". NULL if the target is of no known kind. */
json_t *explain_target(const struct plan *plan, const char *target);
/* Adds the lines that say what a person is asked about, and how. */
void explain_asking(const struct plan *plan, json_t *lines);
