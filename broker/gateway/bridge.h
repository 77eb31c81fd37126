/* Joins two conns of any kind through their buffers, for what follows an upgrade to WebSocket. */
#pragma once

#include "broker/gateway/client.h"

/* Takes both. */
void bridge_start(struct client *client, struct bufferevent *server);
