/* Gets sockets of the sandbox's network from its init, which is trusted no more than the rest of it. */
#pragma once

#include "broker/gateway/gateway.h"
#include "common/channel.h"

/* Gets a TCP socket to keep, or -1 and an errno. */
typedef void opened_fn(void *context, int fd, int failure);

struct opener *opener_new(struct event_base *events, int fd);
/* The answer always comes, later. */
void opener_ask(struct opener *opener, enum open_kind kind, uint16_t port, opened_fn *done, void *context);
