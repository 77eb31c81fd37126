#include "broker/gateway/listener.h"

#include "broker/gateway/names.h"
#include "broker/gateway/proxy.h"
#include "broker/gateway/publish.h"
#include "broker/gateway/stream.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define REST_MS 100

struct listener {
    struct gateway *gateway;
    enum listener_kind kind;
    uint16_t port;
    struct event *ready;
    struct event *rested;
};

/* The address that the client dialled stands for a name that it looked up, or else for itself. */
static int dialled_target(const struct client *client, struct endpoint *target)
{
    struct sockaddr_in local = {0};
    socklen_t len = sizeof(local);
    char literal[INET_ADDRSTRLEN];
    if (getsockname(bufferevent_getfd(client->conn), (struct sockaddr *)&local, &len) < 0 ||
        local.sin_family != AF_INET || !inet_ntop(AF_INET, &local.sin_addr, literal, sizeof(literal)))
        return -1;

    const char *name = names_find(client->gateway->names, local.sin_addr);
    AUTO_FREE char *text = xasprintf("%s:%u", name ? name : literal, ntohs(local.sin_port));
    return endpoint_parse(text, strlen(text), target);
}

static void turn_away(const struct listener *listener, struct client *client)
{
    const struct gateway *gateway = listener->gateway;
    if (listener->kind != LISTENER_PROXY ||
        gateway->clients > gateway->clients_max + LISTENER_SPARE_CLIENTS) {
        client_reset(client);
        return;
    }
    struct refusal refusal;
    refusal_set(&refusal, HTTP_STATUS_SERVICE_UNAVAILABLE,
                "this run has %zu connections open, which is its limit. Close some, then try again.",
                gateway->clients_max);
    client_refuse(client, &refusal);
}

static void serve(const struct listener *listener, struct client *client)
{
    struct endpoint target;
    if (listener->gateway->clients > listener->gateway->clients_max)
        turn_away(listener, client);
    else if (listener->kind == LISTENER_PROXY)
        proxy_serve(client);
    else if (listener->kind == LISTENER_PUBLISH)
        publish_serve(client, listener->port);
    else if (dialled_target(client, &target) == 0)
        stream_open(client, &target, STREAM_DIRECT);
    else
        client_reset(client);
}

static void on_ready(int fd, UNUSED short what, void *context)
{
    struct listener *listener = context;
    int accepted = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted >= 0) {
        serve(listener, client_new(listener->gateway, accepted));
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        /* Out of descriptors, most likely. The socket stays readable, and the loop would spin. */
        event_del(listener->ready);
        timer_start(listener->rested, REST_MS);
    }
}

static void on_rested(UNUSED int fd, UNUSED short what, void *context)
{
    struct listener *listener = context;
    event_add(listener->ready, NULL);
}

void listener_start(struct gateway *gateway, enum listener_kind kind, int fd, uint16_t port)
{
    struct listener *listener = xcalloc(1, sizeof(*listener));
    *listener = (struct listener){.gateway = gateway, .kind = kind, .port = port};
    listener->ready = event_new(gateway->events, fd, EV_READ | EV_PERSIST, on_ready, listener);
    listener->rested = evtimer_new(gateway->events, on_rested, listener);
    event_add(listener->ready, NULL);
    if (kind == LISTENER_DIRECT)
        json_array_append_new(gateway->direct_ports, json_integer(port));
}

bool listener_is_direct(const struct gateway *gateway, uint16_t port)
{
    JSON_EACH (direct, gateway->direct_ports)
        if (json_integer_value(direct) == port)
            return true;
    return false;
}
