#include "broker/gateway/intercept.h"

#include "broker/gateway/channel.h"
#include "broker/gateway/exchange.h"
#include "broker/gateway/record.h"
#include "broker/gateway/target.h"
#include "broker/gateway/tls.h"
#include "common/clock.h"

#include <stdlib.h>

#define LEAVES_MAX 32
#define LEAF_FRESH_MS (MS_PER_S * 24 * 3600)

struct intercept {
    struct client *client;
    struct route route;
    SSL_CTX *context;
    struct event *deadline;
};

/* The latest certificates, the oldest of which is replaced. */
static struct leaf {
    struct endpoint host;
    SSL_CTX *context;
    int64_t made_ms;
} leaves[LEAVES_MAX];

static SSL_CTX *known_context(const struct endpoint *host)
{
    for (struct leaf *leaf = leaves; leaf < leaves + LEAVES_MAX; leaf++)
        if (leaf->context && endpoint_equal(&leaf->host, host) &&
            clock_elapsed_ms() < leaf->made_ms + LEAF_FRESH_MS && SSL_CTX_up_ref(leaf->context))
            return leaf->context;
    return NULL;
}

static void remember_context(const struct endpoint *host, SSL_CTX *context)
{
    static size_t next;
    struct leaf *leaf = &leaves[next++ % LEAVES_MAX];
    SSL_CTX_free(leaf->context);
    *leaf = (struct leaf){*host, SSL_CTX_up_ref(context) ? context : NULL, clock_elapsed_ms()};
}

static struct client *finish(struct intercept *intercept)
{
    struct client *client = intercept->client;
    bufferevent_setcb(client->conn, NULL, NULL, NULL, NULL);
    channel_forget(client->gateway->channel, intercept);
    SSL_CTX_free(intercept->context);
    event_free(intercept->deadline);
    free(intercept);
    return client;
}

static void serve(UNUSED struct bufferevent *conn, void *context)
{
    struct route route = ((struct intercept *)context)->route;
    exchange_serve(finish(context), &route);
}

static void on_handshake(struct bufferevent *conn, short what, void *context)
{
    struct intercept *intercept = context;
    if (what & BEV_EVENT_CONNECTED) {
        serve(conn, intercept);
        return;
    }
    if (tls_was_misnamed(conn))
        record_denial(intercept->client->gateway->records,
                      json_pack("{ss ss ss ss}", "what", "connect", "target",
                                endpoint_format(&intercept->route.target, 0).text, "rule", "builtin.sni",
                                "reason", "its TLS handshake named another host, or none"));
    client_close(finish(intercept));
}

static void begin_when_ready(struct bufferevent *conn, void *context)
{
    struct intercept *intercept = context;
    if (!intercept->context || conn_unsent(conn) > 0)
        return;
    tls_accept(intercept->context, &intercept->client->conn);
    bufferevent_setcb(intercept->client->conn, serve, NULL, on_handshake, intercept);
    conn_set_reading(intercept->client->conn, true);
}

static void on_certified(void *context, const json_t *reply)
{
    struct intercept *intercept = context;
    intercept->context = tls_context_for(&intercept->route.target, reply);
    if (!intercept->context) {
        client_reset(finish(intercept));
        return;
    }
    remember_context(&intercept->route.target, intercept->context);
    begin_when_ready(intercept->client->conn, intercept);
}

static void on_gone(UNUSED struct bufferevent *conn, UNUSED short what, void *intercept)
{
    client_close(finish(intercept));
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *intercept)
{
    client_close(finish(intercept));
}

void intercept_start(struct client *client, const struct route *route)
{
    struct gateway *gateway = client->gateway;
    struct intercept *intercept = xcalloc(1, sizeof(*intercept));
    *intercept =
        (struct intercept){.client = client, .route = *route, .context = known_context(&route->target)};
    intercept->deadline = evtimer_new(gateway->events, on_deadline, intercept);
    timer_start(intercept->deadline, gateway->patience.head);
    bufferevent_setcb(client->conn, NULL, begin_when_ready, on_gone, intercept);
    if (intercept->context)
        begin_when_ready(client->conn, intercept);
    else
        channel_ask(gateway->channel,
                    json_pack("{ss ss}", "op", "certify", "target", endpoint_format(&route->target, 0).text),
                    on_certified, intercept);
}
