/* Asks the broker for a name's addresses. Those who want the same name at the same time share one request. */
#pragma once

#include "broker/gateway/gateway.h"
#include "common/endpoint.h"

/* Gets the broker's reply: "addresses", or "error". */
typedef void looked_up_fn(void *context, const json_t *reply);

struct lookups *lookups_new(struct channel *channel);
/* The answer comes later, and ends the lookup. NULL if the broker has too many names to look up already. */
struct lookup *lookup_start(struct lookups *lookups, const struct endpoint *name, looked_up_fn *done,
                            void *context);
/* Accepts NULL, and leaves NULL behind. */
void lookup_cancel(struct lookup **lookup);
