/* Stays with a running sandbox: passes on signals and the terminal, and starts the broker on first use. */
#pragma once

#include "scrubber/broker_client.h"

/* Holds back the signals that supervise passes on. Call it before the launch, so that none is lost. */
void supervise_prepare(void);
/* Returns the command's wait status, once every process of the sandbox has ended. */
int supervise(struct plan *plan, struct sandbox *sandbox, struct broker_client *broker);
/* Ends this process as `status` says. */
_Noreturn void exit_like(int status);
