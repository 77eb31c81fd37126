/* Joins two TCP sockets in the kernel. Each direction ends by itself, and no data waits in this process. */
#pragma once

#include "broker/gateway/client.h"

/* Takes both, with whatever their buffers hold. They must be plain sockets: bridge.h joins any two conns. */
void tunnel_start(struct client *client, struct bufferevent *server);
