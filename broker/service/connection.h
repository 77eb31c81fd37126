/*
 * One client. It has one request at a time, which is read whole, within a size and a deadline, before any
 * handler sees it. Nothing more is read until the reply has gone out.
 */
#pragma once

#include "broker/service/caller.h"
#include "broker/service/server.h"

#define CONNECTION_HEAD_MAX (32 * KIB)
#define CONNECTION_BODY_MAX (32 * KIB)

/* Takes over `fd`. */
void connection_open(struct server *server, int fd, const char *peer);
/* Only for one in the server's `waiting`. */
void connection_close(struct connection *connection);
/* Closes those that are between requests. */
void connections_close_idle(struct server *server);

/* For the request that is being handled: whether its reply is the connection's last. */
bool connection_is_ending(const struct connection *connection);
/* Sends that reply, whose storage it takes over. */
void connection_send(struct connection *connection, struct buf *reply, bool serves_caller);
/* Who the client's certificate says that it is; held. */
struct caller *connection_caller(struct connection *connection, struct error *error);
