/* A client that wants a stream to a name and port: decides, then chooses how that stream is carried. */
#pragma once

#include "broker/gateway/client.h"

enum stream_arrival {
    STREAM_BY_CONNECT, /* The client waits for an HTTP reply. */
    STREAM_DIRECT,     /* The client takes itself to be connected already. */
};

/* Takes the client, which is not being read. */
void stream_open(struct client *client, const struct endpoint *target, enum stream_arrival arrival);
