/*
 * The places that some sandbox has been able to write, even if they have been renamed since. What is found in
 * them may have been planted.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

int written_add(const char *folder, struct error *error);
/* Whether `path`, taken as it is written, lies in such a place. */
bool written_holds(const char *path);

/*
 * Every path that the kernel visits on its way to `path`, links' targets included, as far as they exist.
 * Whoever can write the folder of any of them can make `path` lead elsewhere.
 */
json_t *path_trail(const char *path);
/* Whether the way to `path` passes through such a place, or through one of the paths in `also`. */
bool reached_through_written(const char *path, json_t *also);
