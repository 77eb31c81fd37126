/* Everything that the service answers. A table's routes are also described in openapi.json. */
#pragma once

#include "broker/service/request.h"

enum route_access {
    ROUTE_OPEN,     /* The handler identifies the caller itself, if it needs one. */
    ROUTE_CALLER,   /* request->caller is set, from a bearer token or else a client certificate. */
    ROUTE_OPERATOR, /* The same, and service.operators names that caller. */
};

struct service_route {
    const char *path; /* Matched whole. NULL ends a table. */
    enum http_method method;
    enum route_access access;
    void (*handle)(struct request *request);
    const char *needs; /* NULL, or the key under `service` without which the route does not exist. */
};

/* Finds the request's route, checks its access, and calls its handler. */
void routes_dispatch(struct request *request, const char *body, size_t len);

extern const struct service_route status_routes[], token_routes[], admin_routes[], octo_routes[];
