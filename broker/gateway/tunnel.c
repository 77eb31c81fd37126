#include "broker/gateway/tunnel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/*
 * Pipes count against a quota that the user's other programs share. So there are few, a flow holds one only
 * while it has bytes in it, and a flow that finds none free copies instead.
 */
#define PIPES_MAX 16
#define PIPE_SIZE (256 * KIB)

struct pipe {
    bool open;
    int ends[2];
    size_t holds;
};

enum progress {
    WANTS_INPUT,
    WANTS_ROOM,
    ENDED,
    BROKEN,
};

struct flow {
    struct tunnel *tunnel;
    int from;
    int to;
    struct event *input;
    struct event *room;
    struct evbuffer *backlog; /* What was buffered before the tunnel began. */
    struct pipe *pipe;
    bool ended;
};

struct tunnel {
    struct client *client;
    struct bufferevent *server;
    struct flow out;
    struct flow back;
};

static struct pipe *empty_pipe(void)
{
    static struct pipe pipes[PIPES_MAX];
    for (struct pipe *pipe = pipes; pipe < pipes + PIPES_MAX; pipe++) {
        if (!pipe->open && pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC) == 0) {
            pipe->open = true;
            (void)fcntl(pipe->ends[0], F_SETPIPE_SZ, (int)PIPE_SIZE);
        }
        if (pipe->open && pipe->holds == 0)
            return pipe;
    }
    return NULL;
}

static void discard_pipe(struct flow *flow)
{
    if (!flow->pipe)
        return;
    close(flow->pipe->ends[0]);
    close(flow->pipe->ends[1]);
    *TAKE(flow->pipe) = (struct pipe){0};
}

/* A peer that takes no more may have sent something first, so that ends only this direction. */
static enum progress not_sent(void)
{
    return errno == EAGAIN ? WANTS_ROOM : ENDED;
}

static enum progress send_backlog(struct flow *flow)
{
    if (evbuffer_write(flow->backlog, flow->to) < 0)
        return not_sent();
    return evbuffer_get_length(flow->backlog) > 0 ? WANTS_ROOM : WANTS_INPUT;
}

static enum progress send_piped(struct flow *flow)
{
    ssize_t sent = splice(flow->pipe->ends[0], NULL, flow->to, NULL, flow->pipe->holds, SPLICE_F_NONBLOCK);
    if (sent < 0)
        return not_sent();
    flow->pipe->holds -= (size_t)sent;
    if (flow->pipe->holds > 0)
        return WANTS_ROOM;
    flow->pipe = NULL;
    return WANTS_INPUT;
}

/* Takes from the input only as much as the output accepted, so nothing is left over to keep. */
static enum progress copy(const struct flow *flow)
{
    static char block[CONN_FULL];
    ssize_t len = recv(flow->from, block, sizeof(block), MSG_PEEK);
    if (len < 0)
        return errno == EAGAIN ? WANTS_INPUT : BROKEN;
    if (len == 0)
        return ENDED;
    ssize_t sent = send(flow->to, block, (size_t)len, MSG_NOSIGNAL);
    if (sent < 0)
        return not_sent();
    if (recv(flow->from, block, (size_t)sent, MSG_TRUNC) != sent)
        return BROKEN;
    return sent < len ? WANTS_ROOM : WANTS_INPUT;
}

static enum progress move(struct flow *flow)
{
    if (evbuffer_get_length(flow->backlog) > 0)
        return send_backlog(flow);
    if (flow->pipe)
        return send_piped(flow);

    struct pipe *pipe = empty_pipe();
    ssize_t len = pipe ? splice(flow->from, NULL, pipe->ends[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK) : 0;
    if (len < 0 && errno != EAGAIN)
        return BROKEN;
    /* splice also comes back empty at TCP's urgent mark, which only recv steps over. */
    if (len <= 0)
        return copy(flow);
    pipe->holds = (size_t)len;
    flow->pipe = pipe;
    return send_piped(flow);
}

static void flow_clear(struct flow *flow)
{
    discard_pipe(flow);
    event_free(flow->input);
    event_free(flow->room);
    evbuffer_free(flow->backlog);
}

static void tunnel_close(struct tunnel *tunnel, bool broken)
{
    flow_clear(&tunnel->out);
    flow_clear(&tunnel->back);
    if (broken) {
        conn_spoil(tunnel->client->conn);
        conn_spoil(tunnel->server);
    }
    conn_close(&tunnel->server);
    client_close(tunnel->client);
    free(tunnel);
}

/* A whole tunnel may be silent for ever. Half of one may not, since its peer could be gone unnoticed. */
static void wait_for(const struct tunnel *tunnel, struct event *event)
{
    if (tunnel->out.ended || tunnel->back.ended)
        timer_start(event, tunnel->client->gateway->patience.quiet);
    else
        event_add(event, NULL);
}

static void end_flow(struct flow *flow)
{
    struct tunnel *tunnel = flow->tunnel;
    struct flow *other = flow == &tunnel->out ? &tunnel->back : &tunnel->out;
    if (other->ended) {
        tunnel_close(tunnel, false);
        return;
    }
    flow->ended = true;
    event_del(flow->input);
    event_del(flow->room);
    discard_pipe(flow);
    (void)shutdown(flow->to, SHUT_WR);
    wait_for(tunnel, event_pending(other->room, EV_WRITE, NULL) ? other->room : other->input);
}

static void on_ready(UNUSED int fd, short what, void *context)
{
    struct flow *flow = context;
    enum progress progress = what & (EV_READ | EV_WRITE) ? move(flow) : BROKEN;
    if (progress == BROKEN) {
        tunnel_close(flow->tunnel, true);
    } else if (progress == ENDED) {
        end_flow(flow);
    } else {
        event_del(progress == WANTS_ROOM ? flow->input : flow->room);
        wait_for(flow->tunnel, progress == WANTS_ROOM ? flow->room : flow->input);
    }
}

static void flow_start(struct flow *flow, struct bufferevent *from, struct bufferevent *to)
{
    struct event_base *events = bufferevent_get_base(from);
    flow->from = bufferevent_getfd(from);
    flow->to = bufferevent_getfd(to);
    flow->input = event_new(events, flow->from, EV_READ | EV_PERSIST, on_ready, flow);
    flow->room = event_new(events, flow->to, EV_WRITE | EV_PERSIST, on_ready, flow);

    /* A bufferevent keeps the front of its output frozen, for its own use. */
    flow->backlog = evbuffer_new();
    evbuffer_unfreeze(bufferevent_get_output(to), 1);
    evbuffer_add_buffer(flow->backlog, bufferevent_get_output(to));
    evbuffer_add_buffer(flow->backlog, bufferevent_get_input(from));
    /* A new connection has room, so the answer to CONNECT need not wait for the loop to learn that. */
    if (evbuffer_get_length(flow->backlog) > 0)
        event_active(flow->room, EV_WRITE, 0);
    else
        event_add(flow->input, NULL);
}

void tunnel_start(struct client *client, struct bufferevent *server)
{
    struct tunnel *tunnel = xcalloc(1, sizeof(*tunnel));
    tunnel->client = client;
    tunnel->server = server;
    tunnel->out.tunnel = tunnel->back.tunnel = tunnel;
    bufferevent_disable(client->conn, EV_READ | EV_WRITE);
    bufferevent_disable(server, EV_READ | EV_WRITE);
    flow_start(&tunnel->out, client->conn, server);
    flow_start(&tunnel->back, server, client->conn);
}
