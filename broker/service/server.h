/* The listening socket, and a bounded number of connections. */
#pragma once

#include "broker/service/service.h"

#include <sys/queue.h>

struct server {
    struct service *service;
    int fd;
    struct event *accepting;
    struct event *retry;
    /* Connections that wait for their client, longest first; and those that wait for a handler. */
    TAILQ_HEAD(connections, connection) waiting, handling;
    size_t count;
    size_t descriptors; /* How many the process may have open. */
    void (*drained)(void *);
    void *drained_data;
};

/* Listens as service.listen says, and tells on stderr where. */
int server_start(struct server *server, struct service *service, struct error *error);
/* Stops listening, and calls `done` once every request that has begun is answered. */
void server_drain(struct server *server, void (*done)(void *), void *data);
/* For connection.c: one has closed. */
void server_note_closed(struct server *server);
/* Accepts a zeroed one. No handler may be at work. */
void server_clear(struct server *server);
