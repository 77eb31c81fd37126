/* The secret references of a policy. */
#pragma once

#include "scrubber/plan/plan.h"

/* A list of {provider, key, reference, place}. */
json_t *secret_references(const json_t *policy);

/* The paths that a command: reference depends on: its program, a script's interpreter, and files it names. */
json_t *secret_command_paths(const char *reference);

/*
 * stint's own environment for the broker, and so for command: references, less every path that a sandbox can
 * write: `.venv/bin` is often on PATH. A list of NAME=VALUE.
 */
json_t *broker_environment(const struct plan *plan);
