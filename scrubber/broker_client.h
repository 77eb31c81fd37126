/* The launcher's side of its broker, which starts when the sandbox first uses one of its sockets. */
#pragma once

#include "scrubber/sandbox/launch.h"

struct broker_client {
    pid_t pid; /* 0 until it has been started. */
    int lifeline;
};

/* Hands the sandbox's listeners over. */
int broker_start(struct broker_client *broker, const struct plan *plan, struct sandbox *sandbox,
                 struct error *error);
/* Has it revoke what it lent, and waits for that. Returns its summary (common/brief.h), or NULL if it died.
 */
json_t *broker_end(struct broker_client *broker);

/* Runs another command of stint-broker to its end, with `input` on its stdin. Returns its wait status, or -1.
 */
int broker_command(const struct plan *plan, const char *const *argv, const json_t *input, int output,
                   struct error *error);
/* Only starts it. `errors` is its stderr, or -1. */
pid_t broker_command_start(const struct plan *plan, const char *const *argv, const json_t *input, int output,
                           int errors, struct error *error);
