#include "broker/service/server.h"

#include "broker/service/connection.h"
#include "broker/service/metrics.h"
#include "broker/service/tally.h"
#include "common/io.h"
#include "common/policy/policy.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define ACCEPTS_AT_ONCE 16
#define RETRY_US 100000

/* Half of the descriptors stay free for the log, the database and the issuers. */
static size_t room(const struct server *server)
{
    size_t wanted = (size_t)service_number(server->service, "connections");
    return wanted < server->descriptors / 2 ? wanted : server->descriptors / 2;
}

/* Whoever has been silent or slow for longest gives way, so that holding connections open shuts nobody out.
 */
static bool make_room(struct server *server)
{
    if (server->count < room(server))
        return true;
    metrics_count(server->service->metrics, COUNT_EVICTED);
    if (TAILQ_EMPTY(&server->waiting))
        return false;
    connection_close(TAILQ_FIRST(&server->waiting));
    return true;
}

/* False if there is none to accept. */
static bool accept_one(struct server *server)
{
    struct sockaddr_storage address;
    socklen_t len = sizeof(address);
    char peer[INET6_ADDRSTRLEN] = "";
    AUTO_CLOSE int fd = accept4(server->fd, (struct sockaddr *)&address, &len, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
        event_del(server->accepting);
        event_add(server->retry, &(struct timeval){.tv_usec = RETRY_US});
    }
    if (fd < 0)
        return false;
    metrics_count(server->service->metrics, COUNT_ACCEPTED);
    (void)getnameinfo((struct sockaddr *)&address, len, peer, sizeof(peer), NULL, 0, NI_NUMERICHOST);
    if (!tally_admits_peer(server->service, peer)) {
        metrics_count(server->service->metrics, COUNT_TURNED_AWAY);
    } else if (make_room(server)) {
        server->service->metrics->connections = ++server->count;
        connection_open(server, take_fd(&fd), peer);
    }
    return true;
}

static void on_acceptable(UNUSED int fd, UNUSED short what, void *server)
{
    for (int i = 0; i < ACCEPTS_AT_ONCE && accept_one(server); i++)
        continue;
}

static void on_retry(UNUSED int fd, UNUSED short what, void *data)
{
    event_add(((struct server *)data)->accepting, NULL);
}

static int listen_at(const struct addrinfo *address)
{
    int on = 1;
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

static int open_socket(struct server *server, const json_t *listen, struct error *error)
{
    const char *host = json_text_at(listen, "address");
    AUTO_FREE char *wanted = xasprintf("%lld", (long long)json_number_at(listen, "port"));
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *address = NULL;
    if (getaddrinfo(host, wanted, &hints, &address) != 0)
        return fail(error, "service.listen: this machine cannot use the address %s; write another", host);

    char port[NI_MAXSERV];
    bool v6 = address->ai_family == AF_INET6;
    server->fd = listen_at(address);
    int r = server->fd < 0 || getsockname(server->fd, address->ai_addr, &address->ai_addrlen) < 0 ||
                    getnameinfo(address->ai_addr, address->ai_addrlen, NULL, 0, port, sizeof(port),
                                NI_NUMERICSERV)
                ? fail_errno(error, "service.listen: cannot listen on port %s of %s", wanted, host)
                : 0;
    freeaddrinfo(address);
    if (r == 0)
        say("listening on %s://%s%s%s:%s", server->service->tls ? "https" : "http", v6 ? "[" : "", host,
            v6 ? "]" : "", port);
    return r;
}

int server_start(struct server *server, struct service *service, struct error *error)
{
    *server = (struct server){.service = service, .fd = -1, .descriptors = raise_file_limit()};
    TAILQ_INIT(&server->waiting);
    TAILQ_INIT(&server->handling);
    if (room(server) < (size_t)service_number(service, "connections"))
        say("the limit on open files leaves room for only %zu connections; raise it", room(server));
    if (open_socket(server, policy_get(service->policy, "service", "listen"), error) < 0)
        return -1;
    server->retry = evtimer_new(service->base, on_retry, server);
    server->accepting = event_new(service->base, server->fd, EV_READ | EV_PERSIST, on_acceptable, server);
    return event_add(server->accepting, NULL) < 0 ? fail_errno(error, "cannot wait for connections") : 0;
}

static void stop_listening(struct server *server)
{
    if (server->accepting) {
        event_free(TAKE(server->accepting));
        event_free(TAKE(server->retry));
    }
    close_fd(&server->fd);
}

static void finish_draining(struct server *server)
{
    void (*drained)(void *) = server->drained;
    if (!drained || server->count > 0)
        return;
    server->drained = NULL;
    drained(server->drained_data);
}

void server_note_closed(struct server *server)
{
    server->service->metrics->connections = --server->count;
    finish_draining(server);
}

void server_drain(struct server *server, void (*done)(void *), void *data)
{
    /* Closing the socket would reset those that the kernel has accepted already. */
    while (server->count < room(server) && accept_one(server))
        continue;
    stop_listening(server);
    connections_close_idle(server);
    server->drained = done;
    server->drained_data = data;
    finish_draining(server);
}

void server_clear(struct server *server)
{
    if (!server->service)
        return;
    server->drained = NULL;
    stop_listening(server);
    while (!TAILQ_EMPTY(&server->waiting))
        connection_close(TAILQ_FIRST(&server->waiting));
}
