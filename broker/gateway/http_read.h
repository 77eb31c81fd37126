/*
 * Reads one HTTP/1 message as it arrives, and no byte beyond it. http-parser finds the parts; what it would
 * let pass although two parsers could read it differently is refused here. Trailers are dropped.
 */
#pragma once

#include "broker/gateway/http_head.h"
#include "broker/gateway/refusal.h"

enum http_stage {
    HTTP_IN_HEAD,
    HTTP_IN_BODY,
    HTTP_COMPLETE,
};

/* A zeroed one can be cleared. */
struct http_reader {
    enum http_stage stage;
    size_t head_len; /* So far. */
    struct http_head head;
    struct evbuffer *body; /* Without its framing. The caller drains it. */

    http_parser parser;
    enum http_method asked;
    struct buf target;
    struct buf name;
    struct buf value;
    bool in_value;
    const char *unchecked; /* Where the bytes begin whose line ends are still to be checked. */
    char previous;
    bool after_chunk;
    const char *fault;
    bool too_large;
};

/* Each starts a new message. */
void http_expect_request(struct http_reader *reader);
void http_expect_reply(struct http_reader *reader, enum http_method asked);

/* Each takes what it can from the input, and `stage` tells how far that went. No refusal quotes the input. */
int http_read_head(struct http_reader *reader, struct evbuffer *input, struct refusal *refusal);
int http_read_body(struct http_reader *reader, struct evbuffer *input, struct refusal *refusal);

void http_reader_clear(struct http_reader *reader);
