/* The socket through which the user, outside, reaches a live run. No sandbox has it in its tree. */
#pragma once

#include "broker/desk.h"
#include "broker/gateway_host.h"

/* A run works without one, so a failure is only reported. A process has at most one. */
void control_start(struct broker *broker, struct gateway_host *gateway);
void control_stop(void);
