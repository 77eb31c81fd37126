#include "broker/gateway/publish.h"

#include "broker/gateway/opener.h"
#include "broker/gateway/tunnel.h"

#include <stdlib.h>
#include <unistd.h>

struct visit {
    struct client *client;
    uint16_t port;
    enum open_kind kind;
};

static void on_opened(void *context, int fd, int failure);

static void try_family(struct visit *visit, enum open_kind kind)
{
    visit->kind = kind;
    opener_ask(visit->client->gateway->opener, kind, visit->port, on_opened, visit);
}

/* A server that binds "localhost" often gets ::1 alone. */
static void fall_back(struct visit *visit, int fd)
{
    close_fd(&fd);
    if (visit->kind == OPEN_TCP4) {
        try_family(visit, OPEN_TCP6);
        return;
    }
    client_reset(visit->client);
    free(visit);
}

static void on_outcome(int fd, short what, void *context)
{
    struct visit *visit = context;
    if (!(what & EV_WRITE) || socket_outcome(fd) != 0) {
        fall_back(visit, fd);
        return;
    }
    tunnel_start(visit->client, conn_new(visit->client->gateway->events, fd));
    free(visit);
}

static void on_opened(void *context, int fd, int failure)
{
    struct visit *visit = context;
    struct gateway *gateway = visit->client->gateway;
    struct timeval limit = interval(gateway->patience.dial);
    const struct in6_addr *address = visit->kind == OPEN_TCP4 ? &loopback_v4 : &in6addr_loopback;
    if (failure != 0 || socket_connect(fd, address, visit->port) < 0 ||
        event_base_once(gateway->events, fd, EV_WRITE, on_outcome, visit, &limit) < 0)
        fall_back(visit, fd);
}

void publish_serve(struct client *client, uint16_t port)
{
    struct visit *visit = xcalloc(1, sizeof(*visit));
    *visit = (struct visit){.client = client, .port = port};
    try_family(visit, OPEN_TCP4);
}
