/* Joins two conns of any kind through their buffers, for what follows an upgrade to WebSocket. */
#pragma once

#include "broker/gateway/client.h"
#include "broker/gateway/mask.h"

/* Takes both, and the contents of the mask, which applies to what the server sends. */
void bridge_start(struct client *client, struct bufferevent *server, struct mask *mask);
