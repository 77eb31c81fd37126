/* What a client is told when it gets no further. A model reads this as often as a person. */
#pragma once

#include "broker/gateway/gateway.h"
#include "common/endpoint.h"

#include <http_parser.h>

struct refusal {
    enum http_status status;
    char text[2048];
};

enum denial {
    DENIAL_NONE,
    DENIAL_UNLISTED,
    DENIAL_METADATA,
    DENIAL_UNUSABLE,
    DENIAL_LOOPBACK,
    DENIAL_NOT_PUBLIC,
};

void refusal_set(struct refusal *refusal, enum http_status status, const char *format, ...) PRINTF(3, 4);
/* Returns -1, as `fail` does. */
#define refuse(...) (refusal_set(__VA_ARGS__), -1)

/* Records that the policy refuses a connection, and words that for the client. */
void deny_connection(struct gateway *gateway, const struct endpoint *target, enum denial denial,
                     struct refusal *refusal);
/* The same for one that got no yes. `reply` is the broker's. */
void deny_unapproved(struct gateway *gateway, const struct endpoint *target, const json_t *reply,
                     struct refusal *refusal);
/* Records that a name, in any bytes, was not resolved. */
void deny_name(struct gateway *gateway, const char *name, enum denial denial);
