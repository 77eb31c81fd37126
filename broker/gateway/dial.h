/* Opens an allowed route: resolves its hop once, judges each address, and dials only those that pass. */
#pragma once

#include "broker/gateway/conn.h"
#include "broker/gateway/route.h"

enum dial_reach {
    DIAL_TARGET, /* Through an upstream proxy with CONNECT, if the route has one. */
    DIAL_HOP,    /* Only as far as that proxy, to send it plain requests. */
};

/* Gets either a conn to keep, which is not being read and may hold the target's first bytes, or a refusal. */
typedef void dialled_fn(void *context, struct bufferevent *conn, const struct refusal *refusal);

/* The answer comes later, and ends the dial. */
struct dial *dial_start(struct gateway *gateway, const struct route *route, enum dial_reach reach,
                        dialled_fn *done, void *context);
/* Accepts NULL, and leaves NULL behind. */
void dial_cancel(struct dial **dial);
