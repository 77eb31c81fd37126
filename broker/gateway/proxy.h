/* The judge of plain HTTP: each request is a connection to its target, decided like any other. */
#pragma once

#include "broker/gateway/client.h"

/* Serves a client of the proxy, whose requests each say where they go. Takes the client. */
void proxy_serve(struct client *client);
/* Serves a client that takes itself to be connected to `target`. Takes the client. */
void proxy_serve_as(struct client *client, const struct endpoint *target);
