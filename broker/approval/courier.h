/* A program that takes a request to a person, and comes back with the answer: approve.command, or
 * stint-notify. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#include <event2/event.h>

/* `output` is NULL if the program failed. The courier is gone by then. */
typedef void courier_done(void *data, const char *output);

/* `words` is a command whose program has its full path. It gets `request` on its stdin. */
struct courier *courier_start(struct event_base *base, const json_t *words, const json_t *request,
                              courier_done *done, void *data, struct error *error);
/* Tells the program to stop, and kills it if it does not. Accepts NULL, and leaves NULL behind. */
void courier_recall(struct courier **courier);
/* For after the event loop: ends those that were recalled and are still there. */
void couriers_end(void);
