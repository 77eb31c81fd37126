/* One request to the broker. See docs/protocol.md. */
#pragma once

#include "common/wire.h"

/* Begins a request, to which the caller adds its fields with wire_add. */
void client_begin(struct buf *request, const char *operation);

/*
 * Sends the request to `socket`, or if that is NULL to STINT_SOCKET, or else to the run's own, or else to the
 * standing broker. The values of `fields` then point into `reply`. A refusal is a failure, with the broker's
 * reason.
 */
int client_ask(const char *socket, struct buf *request, struct buf *reply, struct wire_field *fields,
               size_t count, struct error *error);
