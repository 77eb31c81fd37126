/* Writes a run's `change` records, its diff, and the `changes` record. */
#pragma once

#include "scrubber/record/baseline.h"

/* In the keeper, after its last pass. Returns a line for the user if a file could run outside, else NULL. */
char *changes_record(struct baseline *baseline);
