/* Joins a client outside to a server on the sandbox's loopback. */
#pragma once

#include "broker/gateway/client.h"

/* Takes the client, and resets it if nothing listens at `port` inside. */
void publish_serve(struct client *client, uint16_t port);
