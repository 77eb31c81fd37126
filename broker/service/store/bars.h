/* Blocks and the freeze. Each is a row with "by", "since", and perhaps "reason"; a block's is also a
 * selector. */
#pragma once

#include "broker/service/caller.h"
#include "broker/service/store/shared.h"

#define FREEZE_KEY "all"

bool caller_is_blocked(const struct shared *shared, const json_t *caller);
/* Fails if no such loan may be made now. `about` is as in held.h. */
int bars_check(const struct shared *shared, const json_t *about, struct error *error);
