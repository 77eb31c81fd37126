/* A request of the gateway's own to a forge, to learn what a push does not say. */
#pragma once

#include "broker/forge/packet.h"
#include "broker/gateway/gateway.h"
#include "broker/gateway/http_head.h"

#define ERRAND_REPLY_MAX (2 * MIB)

/* `status` is 0 if no whole reply came, and `body` then says why. */
typedef void errand_fn(void *context, unsigned status, struct bytes body);

/* Takes the request's contents, and sends `body` if it is not empty. The answer comes later, and ends it. */
struct errand *errand_start(struct gateway *gateway, const struct endpoint *target, struct http_head *request,
                            const struct buf *body, errand_fn *done, void *context);
/* Accepts NULL, and leaves NULL behind. */
void errand_cancel(struct errand **errand);
