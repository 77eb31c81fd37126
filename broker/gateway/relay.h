/*
 * Carries a client's HTTP/1 requests to a server and the replies back, one at a time and streaming, with
 * every head and all framing written anew. It knows only conns: its judge says whether a request goes on,
 * and supplies the server. Nothing of a request leaves before that.
 */
#pragma once

#include "broker/gateway/client.h"
#include "broker/gateway/http_head.h"

struct relay;

struct relay_judge {
    /*
     * A request's head has arrived. The judge may change it, and answers now or at any later time with
     * relay_forward, relay_refuse or relay_release; or with relay_want_body, to be asked again.
     */
    void (*ask)(void *context, struct relay *relay, struct http_head *request);
    /* The reply's final head, which it may change, or replace by relay_refuse. False withholds the body. */
    bool (*review)(void *context, struct relay *relay, struct http_head *reply);
    /* The relay is gone, maybe with a question open. Never called from within a relay_ function. */
    void (*end)(void *context);
};

/* Takes the client. */
void relay_start(struct client *client, const struct relay_judge *judge, void *context);

/* Asks again once `len` bytes of the body, or all of it, have arrived. They wait in memory. */
void relay_want_body(struct relay *relay, size_t len);
/* What has arrived of the body, without framing. It is sent on as it is. */
struct evbuffer *relay_body(const struct relay *relay, bool *complete);
/* Whether the last request's server is still connected. */
bool relay_has_server(const struct relay *relay);

/* Sends the request to `server`, which the relay takes; or, given NULL, to the server that it has. */
void relay_forward(struct relay *relay, struct bufferevent *server);
/* Answers in the server's place, and ends the connection. */
void relay_refuse(struct relay *relay, const struct refusal *refusal);
/* Gives the client back, paused, with what the relay has not parsed still in its input. */
struct client *relay_release(struct relay *relay);
