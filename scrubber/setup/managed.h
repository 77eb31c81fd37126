/* A hook, in the settings that an administrator keeps for an agent, that refuses to work outside a sandbox.
 */
#pragma once

#include "common/error.h"

/* Adds or removes it for every agent that has such settings, below `root`. Returns how many files changed. */
int managed_hooks_set(const char *root, bool present, struct error *error);
