#include "broker/gateway/stream.h"

#include "broker/gateway/decide.h"
#include "broker/gateway/dial.h"
#include "broker/gateway/intercept.h"
#include "broker/gateway/proxy.h"
#include "broker/gateway/tunnel.h"
#include "common/network.h"

#include <stdlib.h>

struct stream {
    struct client *client;
    struct endpoint target;
    enum stream_arrival arrival;
};

/* Each of these ends the stream's setup, and so disposes of its client. */

static struct client *accept_stream(struct stream *stream)
{
    struct client *client = stream->client;
    if (stream->arrival == STREAM_BY_CONNECT)
        evbuffer_add_printf(bufferevent_get_output(client->conn),
                            "HTTP/1.1 200 Connection established\r\n\r\n");
    free(stream);
    return client;
}

static void refuse_stream(struct stream *stream, const struct refusal *refusal)
{
    if (stream->arrival == STREAM_BY_CONNECT)
        client_refuse(stream->client, refusal);
    else
        client_reset(stream->client);
    free(stream);
}

static void on_dialled(void *stream, struct bufferevent *server, const struct refusal *refusal)
{
    if (server)
        tunnel_start(accept_stream(stream), server);
    else
        refuse_stream(stream, refusal);
}

/* Port 80 is HTTP however it arrives. There, even a direct client can be told why it is refused. */
static bool is_relayed(const struct stream *stream, const struct route *route)
{
    return stream->target.port == PORT_HTTP &&
           (route ? route->kind != ROUTE_HOST_PORT : stream->arrival == STREAM_DIRECT);
}

static bool is_judged(const struct stream *stream, const struct route *route)
{
    return route->kind != ROUTE_HOST_PORT &&
           network_judges(stream->client->gateway->network, &stream->target);
}

static void on_decided(void *context, const struct route *route, const struct refusal *refusal)
{
    struct stream *stream = context;
    struct endpoint target = stream->target;
    if (is_relayed(stream, route))
        proxy_serve_as(accept_stream(stream), &target);
    else if (route && is_judged(stream, route))
        intercept_start(accept_stream(stream), route);
    else if (route)
        (void)dial_start(stream->client->gateway, route, DIAL_TARGET, on_dialled, stream);
    else
        refuse_stream(stream, refusal);
}

void stream_open(struct client *client, const struct endpoint *target, enum stream_arrival arrival)
{
    struct stream *stream = xcalloc(1, sizeof(*stream));
    *stream = (struct stream){.client = client, .target = *target, .arrival = arrival};
    (void)decide(client->gateway, target, target->port == PORT_HTTP ? DECIDE_BY_RULES : DECIDE_ALL,
                 on_decided, stream);
}
