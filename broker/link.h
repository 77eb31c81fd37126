/* JSON objects, one a line, over a stream socket. */
#pragma once

#include "common/json.h"

#include <event2/event.h>

/* `message` is NULL, once, when the peer has gone or has broken the protocol. Only then may the link be
 * freed. */
typedef void link_handler(void *data, json_t *message);

/* Takes over `fd`. */
struct link *link_new(struct event_base *base, int fd, link_handler *handler, void *data);
/* Takes over `message`. */
void link_send(struct link *link, json_t *message);
/* Ends the peer's input once all that was sent has gone out. */
void link_finish(struct link *link);
void link_free(struct link *link);
