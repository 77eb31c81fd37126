#include "broker/desk.h"

#include "common/io.h"
#include "common/text.h"
#include "common/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define CLIENTS_MAX 128 /* Further ones wait in the socket's backlog. */
#define REQUEST_TIMEOUT_S 10
#define REST_US 100000

struct desk {
    struct broker *broker;
    const struct desk_operation *operations;
    int (*admit)(const struct client *client, struct error *error);
    int listener;
    struct event *event;
    struct event *rested;
    LIST_HEAD(, client) clients;
    size_t client_count;
};

static void client_free(struct client *client)
{
    struct desk *desk = client->desk;
    if (desk->client_count-- == CLIENTS_MAX)
        event_add(desk->event, NULL);
    LIST_REMOVE(client, link);
    if (client->event)
        event_free(client->event);
    close_fd(&client->fd);
    buf_clear(&client->input);
    free(client->unwelcome);
    free(client);
}

static void send_reply(struct client *client, const char *status, const struct buf *fields)
{
    AUTO_BUF struct buf reply = BUF(WIRE_MESSAGE_MAX);
    wire_add(&reply, "status", status);
    if (fields)
        buf_add(&reply, fields->data, fields->len);
    /* A reply fits the socket's buffer. One that was cut short lacks its closing line, and counts as none. */
    if (wire_finish(&reply) == 0 && !(fields && fields->full))
        (void)send(client->fd, reply.data, reply.len, MSG_NOSIGNAL | MSG_DONTWAIT);
    client_free(client);
}

void desk_notice(const struct client *client, const char *text)
{
    AUTO_BUF struct buf line = BUF(KIB);
    wire_add(&line, "notice", text);
    (void)send(client->fd, buf_text(&line), line.len, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void desk_reply(struct client *client, const struct buf *fields)
{
    send_reply(client, "ok", fields);
}

void desk_refuse(struct client *client, const char *reason)
{
    AUTO_FREE char *safe = text_printable(reason, strlen(reason));
    AUTO_BUF struct buf fields = BUF(WIRE_MESSAGE_MAX);
    wire_add(&fields, "reason", safe);
    send_reply(client, "refused", &fields);
}

static void refuse_malformed(struct client *client, const char *problem)
{
    AUTO_FREE char *reason = xasprintf("the request is not valid: %s", problem);
    ledger_deny(&client->broker->ledger, json_pack("{ss ss}", "what", "request", "reason", reason));
    desk_refuse(client, reason);
}

static void dispatch(struct client *client)
{
    struct wire_field fields[] = {{.key = "version"},  {.key = "op"},     {.key = "protocol"},
                                  {.key = "host"},     {.key = "path"},   {.key = "password"},
                                  {.key = "provider"}, {.key = "target"}, {.key = "client_id"},
                                  {.key = "payload"}};
    struct error error;
    if (wire_parse(&client->input, fields, ARRAY_SIZE(fields), &error) < 0) {
        refuse_malformed(client, error.text);
        return;
    }
    const struct desk_operation *operation = client->desk->operations;
    while (operation->name && !text_equal(operation->name, fields[1].value))
        operation++;
    if (!text_equal(fields[0].value, WIRE_VERSION) || !operation->name)
        refuse_malformed(client,
                         "its version or operation is unknown; use the helper that came with this stint");
    else
        operation->handle(client, &(struct desk_request){fields[2].value, fields[3].value, fields[4].value,
                                                         fields[5].value, fields[6].value, fields[7].value,
                                                         fields[8].value, fields[9].value});
}

static void on_request(int fd, short what, void *data)
{
    struct client *client = data;
    ssize_t n = what & EV_READ ? read_some(fd, &client->input) : 0;
    /* Only now, since a client that is still writing would not read the reason. */
    if (client->unwelcome) {
        desk_refuse(client, client->unwelcome);
    } else if (wire_complete(&client->input)) {
        event_del(client->event);
        dispatch(client);
    } else if (client->input.full) {
        refuse_malformed(client, "it is over 256 KiB; send less");
    } else if (n == 0 || (n < 0 && errno != EAGAIN)) {
        desk_refuse(client, "the request was cut off, or came too slowly");
    }
}

static void judge(struct client *client)
{
    struct error error;
    if (!client->desk->admit || client->desk->admit(client, &error) == 0)
        return;
    client->unwelcome = xstrdup(error.text);
    ledger_deny(&client->broker->ledger,
                json_pack("{ss ss s{si sI}}", "what", "peer", "reason", error.text, "requester", "pid",
                          (int)client->pid, "uid", (json_int_t)client->uid));
}

static void on_connection(int listener, UNUSED short what, void *data)
{
    struct desk *desk = data;
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    /* The socket stays readable, and the loop would spin. */
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
        event_del(desk->event);
        event_add(desk->rested, &(struct timeval){.tv_usec = REST_US});
    }
    struct ucred peer;
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return;

    struct client *client = xcalloc(1, sizeof(*client));
    *client = (struct client){.desk = desk,
                              .broker = desk->broker,
                              .fd = take_fd(&fd),
                              .pid = peer.pid,
                              .uid = peer.uid,
                              .input = BUF(WIRE_MESSAGE_MAX)};
    judge(client);
    LIST_INSERT_HEAD(&desk->clients, client, link);
    if (++desk->client_count == CLIENTS_MAX)
        event_del(desk->event);
    client->event = event_new(desk->broker->base, client->fd, EV_READ | EV_PERSIST, on_request, client);
    if (!client->event || event_add(client->event, &(struct timeval){.tv_sec = REQUEST_TIMEOUT_S}) < 0)
        client_free(client);
}

static void on_rested(UNUSED int fd, UNUSED short what, void *desk)
{
    event_add(((struct desk *)desk)->event, NULL);
}

struct desk *desk_new(struct broker *broker, int listener, const struct desk_operation *operations)
{
    struct desk *desk = xcalloc(1, sizeof(*desk));
    *desk = (struct desk){.broker = broker, .operations = operations, .listener = listener};
    desk->event = event_new(broker->base, listener, EV_READ | EV_PERSIST, on_connection, desk);
    desk->rested = evtimer_new(broker->base, on_rested, desk);
    if (event_add(desk->event, NULL) == 0)
        return desk;
    desk_free(desk);
    return NULL;
}

void desk_guard(struct desk *desk, int (*admit)(const struct client *client, struct error *error))
{
    desk->admit = admit;
}

void desk_free(struct desk *desk)
{
    if (!desk)
        return;
    for (struct client *client = LIST_FIRST(&desk->clients), *next = NULL; client; client = next) {
        next = LIST_NEXT(client, link);
        client_free(client);
    }
    event_free(desk->event);
    event_free(desk->rested);
    close_fd(&desk->listener);
    free(desk);
}
