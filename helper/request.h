/* Just enough HTTP for the clouds' clients: one GET on each connection. */
#pragma once

#include "common/buf.h"

#define REQUEST_HEAD_MAX (16 * KIB)

struct request {
    struct buf head;
    const char *path, *query, *headers; /* These point into `head`. */
};

/* -1 unless a whole GET arrives. */
int request_read(int fd, struct request *request);
/* These give a string to be freed, or NULL. */
char *request_header(const struct request *request, const char *name);
char *request_parameter(const struct request *request, const char *name);
