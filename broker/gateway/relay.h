/*
 * Carries a client's HTTP/1 requests to a server and the replies back, one at a time and streaming, with
 * every head and all framing written anew. It knows only conns: its judge says whether a request goes on,
 * and supplies the server. Nothing of a request leaves before that.
 */
#pragma once

#include "broker/gateway/client.h"
#include "broker/gateway/mask.h"

struct relay;

struct relay_judge {
    /*
     * A request's head has arrived. The judge may change it, and answers now or at any later time with
     * relay_forward, relay_answer, relay_refuse or relay_release; or with relay_want_body, to be asked again.
     */
    void (*ask)(void *context, struct relay *relay, struct http_head *request);
    /* The reply's final head, which it may change, or replace by relay_refuse. False withholds the body. */
    bool (*review)(void *context, struct relay *relay, struct http_head *reply);
    /* Optional. Moves what is ready of the reply's body, and leaves the rest for later. -1 breaks it off. */
    int (*filter)(void *context, struct evbuffer *to, struct evbuffer *from, bool last);
    /* The relay is gone, maybe with a question open. Never called from within a relay_ function. */
    void (*end)(void *context);
};

/* Takes the client. */
void relay_start(struct client *client, const struct relay_judge *judge, void *context);

/* Asks again once `len` bytes of the body, or all of it, have arrived. They wait in memory. */
void relay_want_body(struct relay *relay, size_t len);
/* What has arrived of the body, without framing. It is sent on as it is. */
struct evbuffer *relay_body(const struct relay *relay, bool *complete);
/* Whether the judge is being asked because of relay_want_body. */
bool relay_asks_again(const struct relay *relay);
/* What is hidden in all that the server answers to this request. The judge adds to it. */
struct mask *relay_mask(struct relay *relay);
/* Whether the last request's server is still connected. */
bool relay_has_server(const struct relay *relay);

/* The decision will take long, so a client that ends its input before that counts as gone. */
void relay_hold(struct relay *relay);
/*
 * Begins a chunked reply of status 200 ahead of the judge's decision, or adds to it. Whatever answers later
 * only supplies the rest of its body, and relay_refuse breaks it off. Not for HTTP/1.0.
 */
void relay_preface(struct relay *relay, const char *type, const struct buf *bytes);
/* Sends the request to `server`, which the relay takes; or, given NULL, to the server that it has. */
void relay_forward(struct relay *relay, struct bufferevent *server);
/* Answers in the server's place, once the request's body has been discarded: git reads no reply before that.
 */
void relay_answer(struct relay *relay, enum http_status status, const char *type, const struct buf *body);
/* Answers in the server's place, and ends the connection. */
void relay_refuse(struct relay *relay, const struct refusal *refusal);
/* Gives the client back, paused, with what the relay has not parsed still in its input. */
struct client *relay_release(struct relay *relay);
