/* Accepts TCP connections, up to the gateway's limit, and hands each to what serves its kind. */
#pragma once

#include "broker/gateway/gateway.h"

/* Clients over the limit that may be connected at once to be told so. */
#define LISTENER_SPARE_CLIENTS 32

enum listener_kind {
    LISTENER_PROXY,
    LISTENER_DIRECT,
    LISTENER_PUBLISH,
};

/* Serves a listening socket for the rest of the run. */
void listener_start(struct gateway *gateway, enum listener_kind kind, int fd, uint16_t port);
bool listener_is_direct(const struct gateway *gateway, uint16_t port);
