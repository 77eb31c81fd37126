/* Just enough HTTP for clients on the loopback: one GET on each connection. */
#pragma once

#include "common/buf.h"

#define REQUEST_HEAD_MAX (16 * KIB)

struct request {
    struct buf head;
    const char *path, *query, *headers; /* These point into `head`. */
};

/* -1 unless a whole GET arrives. After EAGAIN it can be called again. */
int request_read(int fd, struct request *request);
/* These give a string to be freed, or NULL. */
char *request_header(const struct request *request, const char *name);
char *request_parameter(const struct request *request, const char *name);
