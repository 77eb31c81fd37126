/* Tests the sandbox on this kernel, with decoys that are made for the purpose and are not connected to. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/*
 * A list of {guard, holds}. A guard holds if its decoy is in reach unwrapped and out of reach inside. NULL if
 * no sandbox can be built here, with the cause and the remedy.
 */
json_t *selftest_run(struct error *error);
