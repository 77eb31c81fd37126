/* A dial, and then a TLS handshake in which the server proves that it is the route's target. */
#pragma once

#include "broker/gateway/dial.h"

/* As dial_start. */
struct secure_dial *secure_dial_start(struct gateway *gateway, const struct route *route, dialled_fn *done,
                                      void *context);
/* Accepts NULL, and leaves NULL behind. */
void secure_dial_cancel(struct secure_dial **dial);
