#include "broker/gateway/client.h"

#include "broker/gateway/http_write.h"

#include <stdlib.h>

struct client *client_new(struct gateway *gateway, int fd)
{
    struct client *client = xcalloc(1, sizeof(*client));
    client->gateway = gateway;
    client->conn = conn_new(gateway->events, fd);
    gateway->clients++;
    return client;
}

void client_pause(struct client *client)
{
    conn_set_reading(client->conn, false);
    bufferevent_setcb(client->conn, NULL, NULL, NULL, NULL);
}

void client_close(struct client *client)
{
    client->gateway->clients--;
    conn_close(&client->conn);
    if (client->linger)
        event_free(client->linger);
    free(client);
}

void client_reset(struct client *client)
{
    conn_spoil(client->conn);
    client_close(client);
}

static void on_unwanted(struct bufferevent *conn, UNUSED void *client)
{
    evbuffer_drain(bufferevent_get_input(conn), conn_unread(conn));
}

static void on_sent(struct bufferevent *conn, void *context)
{
    struct client *client = context;
    conn_end(conn);
    conn_set_reading(conn, true);
    timer_start(client->linger, client->gateway->patience.linger);
}

static void on_end(struct bufferevent *conn, short what, void *client)
{
    if (!(what & BEV_EVENT_EOF) || (what & BEV_EVENT_WRITING) || conn_unsent(conn) == 0)
        client_close(client);
}

static void on_overdue(UNUSED int fd, UNUSED short what, void *client)
{
    client_close(client);
}

void client_finish(struct client *client)
{
    client->linger = evtimer_new(client->gateway->events, on_overdue, client);
    timer_start(client->linger, client->gateway->patience.quiet);
    bufferevent_setcb(client->conn, on_unwanted, on_sent, on_end, client);
    bufferevent_enable(client->conn, EV_READ | EV_WRITE);
    if (conn_unsent(client->conn) == 0)
        on_sent(client->conn, client);
}

void client_refuse(struct client *client, const struct refusal *refusal)
{
    http_write_refusal(bufferevent_get_output(client->conn), refusal);
    client_finish(client);
}
