#include "broker/gateway/channel.h"

#include "broker/gateway/conn.h"
#include "common/channel.h"
#include "common/error.h"
#include "common/io.h"
#include "common/text.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

struct asked {
    TAILQ_ENTRY(asked) link;
    int64_t id;
    bool is_question;
    channel_message_fn *on_reply;
    void *context;
};

struct channel {
    struct bufferevent *conn;
    channel_message_fn *on_request;
    void *context;
    TAILQ_HEAD(, asked) unanswered;
    int64_t last_id;
};

/* With no broker to record anything, nothing may pass. */
static _Noreturn void broken(const char *how)
{
    say("the gateway stops: a message on its channel %s", how);
    _exit(EXIT_OWN_FAILURE);
}

static void answer(struct channel *channel, struct asked *asked, const json_t *reply)
{
    TAILQ_REMOVE(&channel->unanswered, asked, link);
    if (asked->on_reply)
        asked->on_reply(asked->context, reply);
    free(asked);
}

static void dispatch(struct channel *channel, const json_t *message)
{
    if (json_text_at(message, "op")) {
        channel->on_request(channel->context, message);
        return;
    }
    struct asked *asked = TAILQ_FIRST(&channel->unanswered);
    while (asked && asked->id != json_number_at(message, "id"))
        asked = TAILQ_NEXT(asked, link);
    if (asked && !json_flag_at(message, "waiting"))
        answer(channel, asked, message);
    else if (asked && asked->on_reply)
        asked->on_reply(asked->context, message);
}

static void on_input(struct bufferevent *conn, void *channel)
{
    size_t len = 0;
    char *line = NULL;
    while ((line = evbuffer_readln(bufferevent_get_input(conn), &len, EVBUFFER_EOL_LF))) {
        json_auto_t *message = json_parse_object(line, len);
        free_wiped(line);
        if (!message)
            broken("is no JSON object");
        dispatch(channel, message);
    }
    if (conn_unread(conn) > CHANNEL_LINE_MAX)
        broken("is too long");
}

static void on_end(struct bufferevent *conn, UNUSED short what, UNUSED void *channel)
{
    event_base_loopbreak(bufferevent_get_base(conn));
}

struct channel *channel_new(struct event_base *events, int fd, channel_message_fn *on_request, void *context)
{
    struct channel *channel = xcalloc(1, sizeof(*channel));
    channel->conn = bufferevent_socket_new(events, fd, 0);
    channel->on_request = on_request;
    channel->context = context;
    TAILQ_INIT(&channel->unanswered);
    bufferevent_setcb(channel->conn, on_input, NULL, on_end, channel);
    conn_set_reading(channel->conn, true);
    return channel;
}

void channel_send(struct channel *channel, json_t *message)
{
    AUTO_BUF struct buf line = BUF(CHANNEL_LINE_MAX);
    if (json_add_line(&line, message) < 0)
        broken("cannot be written");
    json_decref(message);
    bufferevent_write(channel->conn, line.data, line.len);
}

void channel_ask(struct channel *channel, json_t *request, channel_message_fn *on_reply, void *context)
{
    struct asked *asked = xcalloc(1, sizeof(*asked));
    *asked = (struct asked){.id = ++channel->last_id, .on_reply = on_reply, .context = context};
    asked->is_question = text_equal(json_text_at(request, "op"), "ask");
    TAILQ_INSERT_TAIL(&channel->unanswered, asked, link);
    json_object_set_new(request, "id", json_integer(asked->id));
    channel_send(channel, request);
}

void channel_forget(struct channel *channel, const void *context)
{
    struct asked *asked = NULL;
    TAILQ_FOREACH (asked, &channel->unanswered, link) {
        if (asked->context != context || !asked->on_reply)
            continue;
        asked->on_reply = NULL;
        if (asked->is_question)
            channel_send(channel, json_pack("{ss sI}", "op", "withdraw", "asked", (json_int_t)asked->id));
    }
}

void channel_reply(struct channel *channel, const json_t *request, const char *error)
{
    json_t *id = json_object_get(request, "id");
    if (id)
        channel_send(channel, json_pack("{sO ss*}", "id", id, "error", error));
}

void channel_abandon(struct channel *channel)
{
    json_auto_t *reply = json_pack("{ss}", "error", "the run is over");
    for (struct asked *asked = TAILQ_FIRST(&channel->unanswered), *next = NULL; asked; asked = next) {
        next = TAILQ_NEXT(asked, link);
        answer(channel, asked, reply);
    }
}

int channel_flush(struct channel *channel)
{
    const unsigned char *rest = evbuffer_pullup(bufferevent_get_output(channel->conn), -1);
    return write_all(bufferevent_getfd(channel->conn), rest, conn_unsent(channel->conn));
}
