/* Runs a blocking call on a thread of its own, and its sequel on the event loop. */
#pragma once

#include "common/error.h"

#include <event2/event.h>

/* `work` must touch nothing that the loop changes. On failure, neither function is called. */
int worker_run(struct event_base *base, void (*work)(void *), void (*done)(void *), void *data,
               struct error *error);
/* Whether any work has yet to reach its sequel. */
bool workers_busy(void);
