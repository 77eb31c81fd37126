/* The gateway's end of its channel to the broker. common/channel.h has the messages. */
#pragma once

#include "broker/gateway/gateway.h"

typedef void channel_message_fn(void *context, const json_t *message);

/* `on_request` gets the broker's requests. When the input ends, the event loop is stopped. */
struct channel *channel_new(struct event_base *events, int fd, channel_message_fn *on_request, void *context);
/* Takes the message. */
void channel_send(struct channel *channel, json_t *message);
/* Takes the request. `on_reply` is called once, later, and with an "error" if the run ends first.
 * Before that, it gets any reply with "waiting". */
void channel_ask(struct channel *channel, json_t *request, channel_message_fn *on_reply, void *context);
/* Drops what was asked with this context: its `on_reply` is not called, and a question is withdrawn. */
void channel_forget(struct channel *channel, const void *context);
/* Replies to a request, if it asked for that. `error` is NULL for success. */
void channel_reply(struct channel *channel, const json_t *request, const char *error);

/* For after the event loop: fails what is unanswered, and waits until the rest is written. */
void channel_abandon(struct channel *channel);
int channel_flush(struct channel *channel);
