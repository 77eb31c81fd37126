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

/*
 * Makes one provider's settings fit for the broker: finds its commands, looks at its local secrets, and adds
 * the `oidc` provider that its source names. plan_secrets does this for each provider that lends.
 */
int secrets_prepare(const struct plan *plan, const char *provider, struct error *error);
/* After that: fails if a program or module that it would run lies where an earlier sandbox could write. */
int secrets_refuse_planted(const json_t *policy, const char *provider, struct error *error);
/* Gives the command: reference at settings[key] its program's full path. */
int secret_resolve_command(const struct plan *plan, json_t *settings, const char *key, struct error *error);
