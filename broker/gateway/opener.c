#include "broker/gateway/opener.h"

#include "common/io.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

struct order {
    STAILQ_ENTRY(order) link;
    struct open_request request;
    opened_fn *done;
    void *context;
};

/* Only the first order is with init at any time, so the socket always has room for it. */
struct opener {
    struct event *answered;
    STAILQ_HEAD(, order) orders;
};

static void send_first(struct opener *opener)
{
    const struct order *order = STAILQ_FIRST(&opener->orders);
    if (send(event_get_fd(opener->answered), &order->request, sizeof(order->request), MSG_NOSIGNAL) < 0)
        event_active(opener->answered, EV_READ, 0);
    else
        event_add(opener->answered, NULL);
}

static bool is_tcp(int fd)
{
    int protocol = 0;
    int family = 0;
    socklen_t len = sizeof(int);
    return getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &len) == 0 && protocol == IPPROTO_TCP &&
           getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &len) == 0 &&
           (family == AF_INET || family == AF_INET6);
}

/* Returns 0 or an errno. */
static int receive_socket(int from, int *socket)
{
    AUTO_CLOSE int fd = -1;
    int failure = 0;
    size_t count = 1;
    if (receive_with_fds(from, &failure, sizeof(failure), &fd, &count) != sizeof(failure))
        return EPIPE;
    if (failure != 0)
        return failure;
    if (!is_tcp(fd) || set_nonblocking(fd) < 0)
        return EPROTO;
    *socket = take_fd(&fd);
    return 0;
}

static void on_answered(int from, UNUSED short what, void *context)
{
    struct opener *opener = context;
    int fd = -1;
    int failure = receive_socket(from, &fd);

    AUTO_FREE struct order *order = STAILQ_FIRST(&opener->orders);
    STAILQ_REMOVE_HEAD(&opener->orders, link);
    if (!STAILQ_EMPTY(&opener->orders))
        send_first(opener);
    order->done(order->context, fd, failure);
}

struct opener *opener_new(struct event_base *events, int fd)
{
    struct opener *opener = xcalloc(1, sizeof(*opener));
    opener->answered = event_new(events, fd, EV_READ, on_answered, opener);
    STAILQ_INIT(&opener->orders);
    return opener;
}

void opener_ask(struct opener *opener, enum open_kind kind, uint16_t port, opened_fn *done, void *context)
{
    struct order *order = xcalloc(1, sizeof(*order));
    *order = (struct order){.request = {(uint16_t)kind, port}, .done = done, .context = context};
    STAILQ_INSERT_TAIL(&opener->orders, order, link);
    if (STAILQ_FIRST(&opener->orders) == order)
        send_first(opener);
}
