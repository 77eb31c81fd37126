/* Finds the files whose status differs from the baseline's. A change time cannot be set back from inside. */
#pragma once

#include "scrubber/record/baseline.h"

/* Either is NULL where there is no file. `now` has no content yet, and is the receiver's to keep or clear. */
typedef void sweep_receiver(void *data, struct snapshot *before, struct snapshot *now);

/* Returns whether every folder could be searched. */
bool sweep(struct baseline *baseline, sweep_receiver *receive, void *data);
