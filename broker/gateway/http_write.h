/* Writes HTTP/1.1 from parsed parts, so that no sender's own spelling or framing is ever passed on. */
#pragma once

#include "broker/gateway/http_head.h"
#include "broker/gateway/refusal.h"

void http_write_request(struct evbuffer *output, const struct http_head *head);
void http_write_reply(struct evbuffer *output, const struct http_head *head);
/* Moves what there is of a body to the output. */
void http_write_body(struct evbuffer *output, enum http_framing framing, struct evbuffer *body);
void http_write_end(struct evbuffer *output, enum http_framing framing);
/* A whole reply of the gateway's own to a request. */
void http_write_answer(struct evbuffer *output, const struct http_head *request, enum http_status status,
                       const char *type, const struct buf *body);
/* A whole reply, as the last on its connection. */
void http_write_refusal(struct evbuffer *output, const struct refusal *refusal);
