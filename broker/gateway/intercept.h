/* Ends a client's TLS to a judged host, under a certificate from the broker, and has its requests judged. */
#pragma once

#include "broker/gateway/client.h"
#include "broker/gateway/route.h"

/* Takes the client, which takes itself to be connected to the route's target once its output has been sent.
 */
void intercept_start(struct client *client, const struct route *route);
