/* Serves a Unix socket: one request and one reply on each connection. docs/protocol.md has the messages. */
#pragma once

#include "broker/broker.h"
#include "common/buf.h"

/* The keys that a request may have. One that is absent is NULL. */
struct desk_request {
    const char *protocol, *host, *path, *password;
    const char *provider, *target, *client_id;
    const char *payload;
};

struct client {
    LIST_ENTRY(client) link;
    struct desk *desk;
    struct broker *broker;
    int fd;
    pid_t pid; /* These two are as the kernel gave them. */
    uid_t uid;
    char *unwelcome; /* Why the desk's guard turned it away, or NULL. */
    struct event *event;
    struct buf input;
};

/* A row of the table of operations. The handler must reply, at once or later. */
struct desk_operation {
    const char *name; /* NULL ends the table. */
    void (*handle)(struct client *client, const struct desk_request *request);
};

/* Takes over `listener`. */
struct desk *desk_new(struct broker *broker, int listener, const struct desk_operation *operations);
/* Has `admit` judge each client as it connects, before anything of it is read. */
void desk_guard(struct desk *desk, int (*admit)(const struct client *client, struct error *error));
/* No reply may be outstanding. */
void desk_free(struct desk *desk);

/* Sends the first line of a reply that will be long in coming, for the client to show. At most once. */
void desk_notice(const struct client *client, const char *text);
/* These end the connection and free the client. `fields` holds lines from wire_add, or is NULL. */
void desk_reply(struct client *client, const struct buf *fields);
void desk_refuse(struct client *client, const char *reason);
