#include "broker/gateway/proxy.h"

#include "broker/gateway/decide.h"
#include "broker/gateway/dial.h"
#include "broker/gateway/relay.h"
#include "broker/gateway/screen.h"
#include "broker/gateway/stream.h"
#include "broker/gateway/target.h"
#include "broker/gateway/upstream.h"
#include "common/network.h"

#include <stdlib.h>
#include <string.h>

struct proxy {
    struct gateway *gateway;
    bool fixed;
    struct endpoint target;

    struct relay *relay;
    struct http_head *request;
    struct decision *decision;
    struct dial *dial;
    struct route route; /* That of the relay's server. */
    bool sent_login;
};

static void on_dialled(void *context, struct bufferevent *server, const struct refusal *refusal)
{
    struct proxy *proxy = context;
    proxy->dial = NULL;
    if (server)
        relay_forward(proxy->relay, server);
    else
        relay_refuse(proxy->relay, refusal);
}

/* Most proxies take CONNECT for port 443 only, so plain requests go to them as such. */
static void address_to_upstream(struct proxy *proxy, const struct route *route)
{
    const char *path = proxy->request->target[0] == '/' ? proxy->request->target : "";
    AUTO_FREE char *url = xasprintf("http://%s%s", endpoint_format(&route->target, PORT_HTTP).text, path);
    http_head_set_target(proxy->request, url);
    proxy->sent_login = upstream_add_login(route, proxy->request);
}

/* No credential travels in the clear, so plain HTTP to a judged host is only for reading. */
static int screen_plain(struct proxy *proxy, struct refusal *refusal)
{
    struct gateway *gateway = proxy->gateway;
    if (!network_judges(gateway->network, &proxy->target))
        return 0;
    CLEANUP(url_clear) struct url url = {0};
    struct error why;
    const char *rule = screen_url(proxy->request, &url, &why);
    if (!rule)
        rule = screen_read(gateway->network, &proxy->target, proxy->request, &url, &why);
    screen_fields(proxy->request, NULL);
    if (!rule)
        return 0;
    request_deny(gateway, &proxy->target, proxy->request, NULL, rule, why.text);
    return refuse(refusal, HTTP_STATUS_FORBIDDEN, "refused by rule %s: %s.", rule, why.text);
}

static void on_decided(void *context, const struct route *route, const struct refusal *refusal)
{
    struct proxy *proxy = context;
    proxy->decision = NULL;
    struct refusal screened;
    if (!route || screen_plain(proxy, &screened) < 0) {
        relay_refuse(proxy->relay, route ? &screened : refusal);
        return;
    }
    if (route->kind == ROUTE_PROXY)
        address_to_upstream(proxy, route);
    if (relay_has_server(proxy->relay) && endpoint_equal(&route->target, &proxy->route.target)) {
        relay_forward(proxy->relay, NULL);
        return;
    }
    proxy->route = *route;
    proxy->dial = dial_start(proxy->gateway, route, DIAL_HOP, on_dialled, proxy);
}

static int find_target(struct proxy *proxy, struct http_head *request, struct refusal *refusal)
{
    if (request->method == HTTP_TRACE)
        return refuse(refusal, HTTP_STATUS_METHOD_NOT_ALLOWED,
                      "TRACE is not passed on, since its reply would show logins that are added outside.");
    if (proxy->fixed)
        return target_confirm(request, &proxy->target, PORT_HTTP, refusal);
    if (request->method != HTTP_CONNECT)
        return target_from_url(request, &proxy->target, refusal);

    if (endpoint_parse(request->target, strlen(request->target), &proxy->target) < 0 ||
        proxy->target.port == 0 || request->framing == HTTP_CHUNKED || request->length > 0)
        return refuse(refusal, HTTP_STATUS_BAD_REQUEST, "CONNECT takes a valid HOST:PORT, and no body.");
    return 0;
}

static void ask(void *context, struct relay *relay, struct http_head *request)
{
    struct proxy *proxy = context;
    struct refusal refusal;
    proxy->relay = relay;
    proxy->request = request;
    proxy->sent_login = false;
    if (find_target(proxy, request, &refusal) < 0)
        relay_refuse(relay, &refusal);
    else if (request->method == HTTP_CONNECT)
        stream_open(relay_release(relay), &proxy->target, STREAM_BY_CONNECT);
    else
        proxy->decision = decide(proxy->gateway, &proxy->target, DECIDE_ALL, on_decided, proxy);
}

static bool review(void *context, struct relay *relay, struct http_head *reply)
{
    struct proxy *proxy = context;
    if (proxy->route.kind == ROUTE_PROXY && reply->status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED) {
        struct refusal refusal;
        upstream_explain(&proxy->route, reply->status, &refusal);
        relay_refuse(relay, &refusal);
    }
    /* A proxy's error page may quote the request with its login, and cannot be told from the server's. */
    return !proxy->sent_login || reply->status < HTTP_STATUS_BAD_REQUEST;
}

static void end(void *context)
{
    struct proxy *proxy = context;
    decision_cancel(&proxy->decision);
    dial_cancel(&proxy->dial);
    free(proxy);
}

void proxy_serve_as(struct client *client, const struct endpoint *target)
{
    static const struct relay_judge judge = {.ask = ask, .review = review, .end = end};
    struct proxy *proxy = xcalloc(1, sizeof(*proxy));
    proxy->gateway = client->gateway;
    proxy->fixed = target != NULL;
    if (target)
        proxy->target = *target;
    relay_start(client, &judge, proxy);
}

void proxy_serve(struct client *client)
{
    proxy_serve_as(client, NULL);
}
