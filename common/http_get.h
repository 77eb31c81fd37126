/* Just enough HTTP for clients on the loopback: one GET on each connection. */
#pragma once

#include "common/buf.h"

#define HTTP_GET_HEAD_MAX (16 * KIB)

struct http_get {
    struct buf head;
    const char *path, *query, *headers; /* These point into `head`. */
};

/* -1 unless a whole GET arrives. After EAGAIN it can be called again. */
int http_get_read(int fd, struct http_get *request);
/* These give a string to be freed, or NULL. */
char *http_get_header(const struct http_get *request, const char *name);
char *http_get_parameter(const struct http_get *request, const char *name);
