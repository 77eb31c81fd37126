/* The head of an HTTP/1 message, apart from how it was spelled. A zeroed one is empty. */
#pragma once

#include "common/buf.h"
#include "common/endpoint.h"

#include <event2/buffer.h>
#include <http_parser.h>

#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_FIELDS_MAX 256

enum http_framing {
    HTTP_NO_BODY,
    HTTP_SIZED,
    HTTP_CHUNKED,
    HTTP_UNTIL_CLOSE,
};

struct http_field {
    char *name;
    char *value;
};

struct http_head {
    enum http_method method;
    char *target; /* Of a request; or a reply's reason phrase. */
    unsigned status;
    struct http_field *fields;
    size_t count;

    /* What concerns one hop only. It is taken out of the fields, and written anew from here. */
    bool version_1_0;
    bool keep_alive;
    bool websocket; /* Asked for, or agreed to. No other upgrade passes. */
    enum http_framing framing;
    uint64_t length;
};

/* Names are compared without case. `get` gives the first value, or NULL. */
const char *http_head_get(const struct http_head *head, const char *name);
size_t http_head_count(const struct http_head *head, const char *name);
/* Whether a comma-separated list in any field of this name has the item. */
bool http_head_lists(const struct http_head *head, const char *name, const char *item);

/* The only ways in for a field. -1 if the name is no token or the value has a control character. */
int http_head_add(struct http_head *head, const char *name, const char *value);
int http_head_set(struct http_head *head, const char *name, const char *value);
/* `login` is USER:PASSWORD. */
int http_head_set_basic(struct http_head *head, const char *name, const struct buf *login);
/* `names` is one name, or several with commas. */
void http_head_remove(struct http_head *head, const char *names);
/* Removes the fields that are meant for one hop, and those that Connection names. */
void http_head_strip(struct http_head *head);
void http_head_set_target(struct http_head *head, const char *target);
/* Erases the values, since they may be credentials. */
void http_head_clear(struct http_head *head);
