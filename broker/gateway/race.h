/* Connects to whichever of some addresses answers first, much as RFC 8305 has it. It judges none of them. */
#pragma once

#include "broker/gateway/conn.h"

#define RACE_FAMILY_MAX 4

/* A zeroed one is empty. */
struct addresses {
    struct in6_addr list[2 * RACE_FAMILY_MAX];
    size_t count;
};

/* Keeps the first few of each family, and makes the families take turns. */
void addresses_add(struct addresses *addresses, const struct in6_addr *address);

/* Gets a connected socket, or -1 and the errno of the most telling failure. */
typedef void raced_fn(void *context, int fd, int failure);

/* The answer comes later, and ends the race. There is no time limit but the caller's. */
struct race *race_start(struct event_base *events, const struct addresses *addresses, uint16_t port,
                        raced_fn *done, void *context);
/* Accepts NULL, and leaves NULL behind. */
void race_cancel(struct race **race);
