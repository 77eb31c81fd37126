#include "broker/gateway/relay.h"

#include "broker/gateway/bridge.h"
#include "broker/gateway/http_read.h"
#include "broker/gateway/http_write.h"

#include <stdlib.h>

enum phase {
    READING,   /* A request's head. */
    GATHERING, /* The start of its body, for the judge. */
    JUDGING,
    DISCARDING, /* The rest of the body, before the judge's own answer. */
    FORWARDING, /* The request goes out, and the reply's head has yet to come. */
    REPLYING,   /* The reply comes back. The request may still be going out. */
    OVER,
};

struct relay {
    struct client *client;
    const struct patience *patience;
    const struct relay_judge *judge;
    void *context;
    enum phase phase;
    struct event *wake;
    struct event *timer;

    struct http_reader request;
    size_t body_wanted;
    bool request_sent;
    bool held, prefaced;
    bool client_ended;

    struct bufferevent *server;
    bool server_reused;
    bool server_ended;
    bool server_ended_cleanly;
    struct http_reader reply;
    bool reply_until_close; /* As the server sends it. */
    bool server_stays;

    struct mask mask;
    struct evbuffer *filtered; /* The reply's body, between the filter and the mask. */
    struct evbuffer *ready;    /* After the mask; or the judge's own answer. */
};

static struct evbuffer *from_client(const struct relay *relay)
{
    return bufferevent_get_input(relay->client->conn);
}

static struct evbuffer *to_client(const struct relay *relay)
{
    return bufferevent_get_output(relay->client->conn);
}

static void enter(struct relay *relay, enum phase phase)
{
    relay->phase = phase;
    event_active(relay->wake, EV_TIMEOUT, 0);
}

struct client *relay_release(struct relay *relay)
{
    enter(relay, OVER);
    client_pause(relay->client);
    return TAKE(relay->client);
}

/* Once a reply has begun, all that can be said is that it is not whole. */
void relay_refuse(struct relay *relay, const struct refusal *refusal)
{
    if (relay->phase != REPLYING && !relay->prefaced)
        client_refuse(relay_release(relay), refusal);
    else if (relay->reply.head.framing == HTTP_UNTIL_CLOSE)
        client_reset(relay_release(relay));
    else
        client_finish(relay_release(relay));
}

static void give_up(struct relay *relay, enum http_status status, const char *text)
{
    struct refusal refusal;
    refusal_set(&refusal, status, "%s", text);
    relay_refuse(relay, &refusal);
}

static void await_request(struct relay *relay)
{
    http_expect_request(&relay->request);
    http_reader_clear(&relay->reply);
    mask_clear(&relay->mask);
    relay->body_wanted = 0;
    relay->held = relay->prefaced = false;
    timer_start(relay->timer, relay->patience->idle);
    enter(relay, READING);
}

static void ask_judge(struct relay *relay)
{
    relay->phase = JUDGING;
    relay->judge->ask(relay->context, relay, &relay->request.head);
}

static void read_request_head(struct relay *relay)
{
    struct refusal refusal;
    if (relay->request.head_len == 0 && conn_unread(relay->client->conn) > 0)
        timer_start(relay->timer, relay->patience->head);
    if (http_read_head(&relay->request, from_client(relay), &refusal) < 0)
        relay_refuse(relay, &refusal);
    else if (relay->request.stage != HTTP_IN_HEAD)
        ask_judge(relay);
    else if (relay->client_ended)
        client_finish(relay_release(relay));
}

static int read_request_body(struct relay *relay)
{
    struct refusal refusal;
    if (http_read_body(&relay->request, from_client(relay), &refusal) < 0)
        relay_refuse(relay, &refusal);
    else if (relay->client_ended && relay->request.stage != HTTP_COMPLETE)
        give_up(relay, HTTP_STATUS_BAD_REQUEST, "the request ended before its body did.");
    return relay->phase == OVER ? -1 : 0;
}

static bool expects_continue(const struct relay *relay)
{
    return http_head_lists(&relay->request.head, "Expect", "100-continue") &&
           !relay->request.head.version_1_0;
}

static void gather_body(struct relay *relay)
{
    if (read_request_body(relay) == 0 && (relay->request.stage == HTTP_COMPLETE ||
                                          evbuffer_get_length(relay->request.body) >= relay->body_wanted))
        ask_judge(relay);
}

static void discard_body(struct relay *relay)
{
    if (conn_unsent(relay->client->conn) >= CONN_FULL || read_request_body(relay) < 0)
        return;
    evbuffer_drain(relay->request.body, evbuffer_get_length(relay->request.body));
    if (relay->request.stage != HTTP_COMPLETE && !expects_continue(relay))
        return;
    buffer_move(to_client(relay), relay->ready);
    if (relay->request.head.keep_alive)
        await_request(relay);
    else
        client_finish(relay_release(relay));
}

static void send_request_body(struct relay *relay)
{
    if (relay->request_sent || conn_unsent(relay->server) >= CONN_FULL || read_request_body(relay) < 0)
        return;
    struct evbuffer *output = bufferevent_get_output(relay->server);
    http_write_body(output, relay->request.head.framing, relay->request.body);
    relay->request_sent = relay->request.stage == HTTP_COMPLETE;
    if (relay->request_sent)
        http_write_end(output, relay->request.head.framing);
}

static void switch_protocols(struct relay *relay)
{
    if (!relay->request.head.websocket || !relay->reply.head.websocket || !relay->request_sent) {
        give_up(relay, HTTP_STATUS_BAD_GATEWAY, "the server switched to a protocol that was not asked for.");
        return;
    }
    http_write_reply(to_client(relay), &relay->reply.head);
    struct client *client = relay_release(relay);
    bridge_start(client, TAKE(relay->server), &relay->mask);
}

static void pass_interim_reply(struct relay *relay)
{
    if (!relay->request.head.version_1_0 && !relay->prefaced)
        http_write_reply(to_client(relay), &relay->reply.head);
    http_expect_reply(&relay->reply, relay->request.head.method);
    enter(relay, FORWARDING);
}

/* Turns the reply's head from what the server said about its hop into what holds for the client's. */
static void pass_final_reply(struct relay *relay, bool with_body)
{
    const struct http_head *request = &relay->request.head;
    struct http_head *reply = &relay->reply.head;
    relay->reply_until_close = reply->framing == HTTP_UNTIL_CLOSE;
    relay->server_stays = reply->keep_alive && request->keep_alive && !relay->reply_until_close;

    reply->keep_alive = request->keep_alive && relay->request_sent && with_body;
    if (reply->framing != HTTP_NO_BODY && !with_body) {
        reply->framing = HTTP_SIZED;
        reply->length = 0;
    } else if (reply->framing == HTTP_CHUNKED || reply->framing == HTTP_UNTIL_CLOSE) {
        reply->framing = request->version_1_0 ? HTTP_UNTIL_CLOSE : HTTP_CHUNKED;
    }
    if (relay->prefaced)
        reply->framing = HTTP_CHUNKED;
    else
        http_write_reply(to_client(relay), reply);
    relay->phase = REPLYING;
    if (!with_body)
        client_finish(relay_release(relay));
}

static void pass_reply_head(struct relay *relay)
{
    struct http_head *reply = &relay->reply.head;
    mask_head(&relay->mask, reply);
    if (reply->status < HTTP_STATUS_OK && reply->status != HTTP_STATUS_SWITCHING_PROTOCOLS) {
        pass_interim_reply(relay);
        return;
    }
    bool with_body = relay->judge->review(relay->context, relay, reply);
    if (relay->phase == OVER)
        return;
    if (reply->status == HTTP_STATUS_SWITCHING_PROTOCOLS)
        switch_protocols(relay);
    else
        pass_final_reply(relay, with_body);
}

static void read_reply_head(struct relay *relay)
{
    struct refusal refusal;
    if (http_read_head(&relay->reply, bufferevent_get_input(relay->server), &refusal) < 0)
        relay_refuse(relay, &refusal);
    else if (relay->reply.stage != HTTP_IN_HEAD)
        pass_reply_head(relay);
    else if (relay->server_ended && relay->server_reused && relay->reply.head_len == 0)
        client_finish(relay_release(relay)); /* The client knows this race, and whether a retry is safe. */
    else if (relay->server_ended)
        give_up(relay, HTTP_STATUS_BAD_GATEWAY, "the server hung up without a reply.");
}

static void end_exchange(struct relay *relay)
{
    http_write_end(to_client(relay), relay->reply.head.framing);
    if (!relay->server_stays || conn_unsent(relay->server) > 0)
        conn_close(&relay->server);
    if (relay->reply.head.keep_alive)
        await_request(relay);
    else
        client_finish(relay_release(relay));
}

static void pass_reply_body(struct relay *relay)
{
    struct refusal refusal;
    if (http_read_body(&relay->reply, bufferevent_get_input(relay->server), &refusal) < 0) {
        relay_refuse(relay, &refusal);
        return;
    }
    bool last =
        relay->reply.stage == HTTP_COMPLETE || (relay->reply_until_close && relay->server_ended_cleanly);
    if (relay->judge->filter
            ? relay->judge->filter(relay->context, relay->filtered, relay->reply.body, last) < 0
            : evbuffer_add_buffer(relay->filtered, relay->reply.body) < 0) {
        give_up(relay, HTTP_STATUS_BAD_GATEWAY, "the server's reply is not what was asked for.");
        return;
    }
    mask_move(&relay->mask, relay->ready, relay->filtered, last);
    http_write_body(to_client(relay), relay->reply.head.framing, relay->ready);
    if (last)
        end_exchange(relay);
    else if (relay->server_ended)
        give_up(relay, HTTP_STATUS_BAD_GATEWAY, "the server hung up in the middle of its reply.");
}

static bool exchanging(const struct relay *relay)
{
    return relay->phase == FORWARDING || relay->phase == REPLYING;
}

/* Whether nothing moves until the client sends more of its body. */
static bool waits_for_body(const struct relay *relay)
{
    return relay->phase == GATHERING || relay->phase == DISCARDING ||
           (relay->phase == FORWARDING && !relay->request_sent && conn_unsent(relay->server) == 0);
}

/* Reads only where there is room, and times whoever is being waited for. A judge keeps its own time. */
static void regulate(struct relay *relay)
{
    conn_set_reading(relay->client->conn,
                     !relay->client_ended && conn_unread(relay->client->conn) < CONN_FULL);
    if (relay->server)
        conn_set_reading(relay->server, !relay->server_ended && conn_unread(relay->server) < CONN_FULL);

    if (relay->phase == JUDGING)
        event_del(relay->timer);
    else if (relay->phase != READING)
        timer_start(relay->timer, waits_for_body(relay) ? relay->patience->idle : relay->patience->quiet);
}

static void relay_free(struct relay *relay)
{
    relay->judge->end(relay->context);
    conn_close(&relay->server);
    http_reader_clear(&relay->request);
    http_reader_clear(&relay->reply);
    mask_clear(&relay->mask);
    evbuffer_free(relay->filtered);
    evbuffer_free(relay->ready);
    event_free(relay->wake);
    event_free(relay->timer);
    free(relay);
}

/* Every event leads here, and only here does a relay end. */
static void advance(struct relay *relay)
{
    /* What a server says out of turn must not become the next request's reply. */
    if (!exchanging(relay) && relay->server && (relay->server_ended || conn_unread(relay->server) > 0))
        conn_close(&relay->server);

    if (relay->phase == READING)
        read_request_head(relay);
    else if (relay->phase == GATHERING)
        gather_body(relay);
    else if (relay->phase == DISCARDING)
        discard_body(relay);
    else if (relay->phase == JUDGING && relay->held && relay->client_ended)
        client_close(relay_release(relay));
    if (exchanging(relay))
        send_request_body(relay);
    if (relay->phase == FORWARDING && conn_unsent(relay->client->conn) < CONN_FULL)
        read_reply_head(relay);
    if (relay->phase == REPLYING && conn_unsent(relay->client->conn) < CONN_FULL)
        pass_reply_body(relay);

    if (relay->phase == OVER)
        relay_free(relay);
    else
        regulate(relay);
}

static void on_wake(UNUSED int fd, UNUSED short what, void *relay)
{
    advance(relay);
}

static void on_progress(UNUSED struct bufferevent *conn, void *relay)
{
    advance(relay);
}

static void on_input(struct bufferevent *conn, void *relay)
{
    conn_read_on(conn);
    advance(relay);
}

static void on_client_end(UNUSED struct bufferevent *conn, short what, void *context)
{
    struct relay *relay = context;
    relay->client_ended = true;
    /* Under TLS, a write that fails is reported as an end of file. */
    if (!(what & BEV_EVENT_EOF) || (what & BEV_EVENT_WRITING))
        client_close(relay_release(relay));
    advance(relay);
}

/* A server that stops listening may have replied first, so only the end of its input counts. */
static void on_server_end(struct bufferevent *conn, short what, void *context)
{
    struct relay *relay = context;
    if (!(what & BEV_EVENT_WRITING)) {
        relay->server_ended = true;
        relay->server_ended_cleanly = what & BEV_EVENT_EOF;
    } else {
        /* If the fault was ours, the server would wait for the rest. Under TLS, reading has stopped too. */
        (void)shutdown(bufferevent_getfd(conn), SHUT_WR);
        if (bufferevent_get_enabled(conn) & EV_READ)
            bufferevent_enable(conn, EV_READ);
    }
    advance(relay);
}

static void on_overdue(UNUSED int fd, UNUSED short what, void *context)
{
    struct relay *relay = context;
    if (relay->phase == READING && relay->request.head_len == 0)
        client_finish(relay_release(relay));
    else if (relay->phase == READING || waits_for_body(relay))
        give_up(relay, HTTP_STATUS_REQUEST_TIMEOUT, "the rest of the request did not come in time.");
    else if (exchanging(relay))
        give_up(relay, HTTP_STATUS_GATEWAY_TIMEOUT, "the server did not reply in time.");
    advance(relay);
}

void relay_start(struct client *client, const struct relay_judge *judge, void *context)
{
    struct relay *relay = xcalloc(1, sizeof(*relay));
    relay->client = client;
    relay->patience = &client->gateway->patience;
    relay->judge = judge;
    relay->context = context;
    relay->filtered = evbuffer_new();
    relay->ready = evbuffer_new();
    relay->wake = evtimer_new(client->gateway->events, on_wake, relay);
    relay->timer = evtimer_new(client->gateway->events, on_overdue, relay);
    bufferevent_setcb(client->conn, on_input, on_progress, on_client_end, relay);
    await_request(relay);
}

void relay_want_body(struct relay *relay, size_t len)
{
    if (expects_continue(relay))
        evbuffer_add_printf(to_client(relay), "HTTP/1.1 100 Continue\r\n\r\n");
    http_head_remove(&relay->request.head, "Expect");
    relay->body_wanted = len;
    enter(relay, GATHERING);
}

struct evbuffer *relay_body(const struct relay *relay, bool *complete)
{
    *complete = relay->request.stage == HTTP_COMPLETE;
    return relay->request.body;
}

bool relay_asks_again(const struct relay *relay)
{
    return relay->body_wanted > 0;
}

struct mask *relay_mask(struct relay *relay)
{
    return &relay->mask;
}

void relay_hold(struct relay *relay)
{
    relay->held = true;
    enter(relay, JUDGING);
}

void relay_preface(struct relay *relay, const char *type, const struct buf *bytes)
{
    if (!relay->prefaced)
        evbuffer_add_printf(to_client(relay),
                            "HTTP/1.1 200 OK\r\nContent-Type: %s\r\nTransfer-Encoding: chunked\r\n\r\n",
                            type);
    relay->prefaced = true;
    evbuffer_add(relay->ready, buf_text(bytes), bytes->len);
    http_write_body(to_client(relay), HTTP_CHUNKED, relay->ready);
}

void relay_answer(struct relay *relay, enum http_status status, const char *type, const struct buf *body)
{
    /* A client that waits to be told to go on sends no body, so its next request could not be found. */
    if (expects_continue(relay))
        relay->request.head.keep_alive = false;
    if (relay->prefaced) {
        relay_preface(relay, type, body);
        http_write_end(relay->ready, HTTP_CHUNKED);
    } else {
        http_write_answer(relay->ready, &relay->request.head, status, type, body);
    }
    enter(relay, DISCARDING);
}

bool relay_has_server(const struct relay *relay)
{
    return relay->server != NULL;
}

void relay_forward(struct relay *relay, struct bufferevent *server)
{
    relay->server_reused = !server;
    if (server) {
        conn_close(&relay->server);
        relay->server = server;
        relay->server_ended = relay->server_ended_cleanly = false;
        bufferevent_setcb(server, on_input, on_progress, on_server_end, relay);
    }
    relay->request_sent = false;
    http_write_request(bufferevent_get_output(relay->server), &relay->request.head);
    http_expect_reply(&relay->reply, relay->request.head.method);
    enter(relay, FORWARDING);
}
