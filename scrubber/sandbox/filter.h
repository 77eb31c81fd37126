/* The sandbox's seccomp filters, and the listener through which its programs are recorded. */
#pragma once

#include "scrubber/plan/plan.h"

#define X32_CALL_BIT 0x40000000U

/* On the calling process. `listener` becomes -1 if the policy wants none, or can do without one. */
int filter_install(const struct plan *plan, int *listener, struct error *error);

bool filter_listener_is_wanted(const json_t *policy);
bool filter_listener_is_required(const json_t *policy);
/* Why a sandbox that is started from here has no listener; NULL if it has one. */
const char *filter_listener_obstacle(const json_t *policy);
/* The listener hears of two calls, in any ABI. The other is execve. */
bool filter_call_is_execveat(int number);
