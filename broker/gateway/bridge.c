#include "broker/gateway/bridge.h"

#include <stdlib.h>

struct span {
    struct bufferevent *from;
    struct bufferevent *to;
    struct mask mask;
    bool input_ended;
    bool ended;
};

struct bridge {
    struct client *client;
    struct span out;
    struct span back;
    struct event *quiet; /* Runs once either side has ended. */
};

static void bridge_close(struct bridge *bridge, bool broken)
{
    if (broken) {
        conn_spoil(bridge->out.from);
        conn_spoil(bridge->out.to);
    }
    conn_close(&bridge->out.to);
    client_close(bridge->client);
    mask_clear(&bridge->back.mask);
    event_free(bridge->quiet);
    free(bridge);
}

static void carry(struct span *span)
{
    struct evbuffer *ready = evbuffer_new();
    mask_move(&span->mask, ready, bufferevent_get_input(span->from), span->input_ended);
    buffer_move(bufferevent_get_output(span->to), ready);
    evbuffer_free(ready);
    conn_set_reading(span->from, !span->input_ended && conn_unsent(span->to) < CONN_FULL);
    if (span->input_ended && !span->ended && conn_unsent(span->to) == 0) {
        conn_end(span->to);
        span->ended = true;
    }
}

static void on_progress(UNUSED struct bufferevent *conn, void *context)
{
    struct bridge *bridge = context;
    carry(&bridge->out);
    carry(&bridge->back);
    if (bridge->out.ended && bridge->back.ended)
        bridge_close(bridge, false);
    else if (bridge->out.input_ended || bridge->back.input_ended)
        timer_start(bridge->quiet, bridge->client->gateway->patience.quiet);
}

static void on_end(struct bufferevent *conn, short what, void *context)
{
    struct bridge *bridge = context;
    if (!(what & BEV_EVENT_EOF)) {
        bridge_close(bridge, true);
        return;
    }
    (conn == bridge->out.from ? &bridge->out : &bridge->back)->input_ended = true;
    on_progress(conn, bridge);
}

static void on_quiet(UNUSED int fd, UNUSED short what, void *bridge)
{
    bridge_close(bridge, true);
}

void bridge_start(struct client *client, struct bufferevent *server, struct mask *mask)
{
    struct bridge *bridge = xcalloc(1, sizeof(*bridge));
    bridge->client = client;
    bridge->out = (struct span){.from = client->conn, .to = server};
    bridge->back = (struct span){.from = server, .to = client->conn, .mask = *mask};
    *mask = (struct mask){0};
    bridge->quiet = evtimer_new(client->gateway->events, on_quiet, bridge);
    bufferevent_setcb(client->conn, on_progress, on_progress, on_end, bridge);
    bufferevent_setcb(server, on_progress, on_progress, on_end, bridge);
    on_progress(server, bridge);
}
