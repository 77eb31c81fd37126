/* An accepted connection. It counts against the gateway's limit, and has one owner at a time. */
#pragma once

#include "broker/gateway/conn.h"
#include "broker/gateway/refusal.h"

struct client {
    struct gateway *gateway;
    struct bufferevent *conn;
    struct event *linger;
};

/* Takes the socket. */
struct client *client_new(struct gateway *gateway, int fd);
/* Stops reading, and takes the last owner's callbacks off. */
void client_pause(struct client *client);

/* Each of these ends the client. */
void client_close(struct client *client);
void client_reset(struct client *client);
/* Sends what is unsent, then discards input until the client hangs up: a reset could cost it the reply. */
void client_finish(struct client *client);
void client_refuse(struct client *client, const struct refusal *refusal);
