#include "broker/gateway/errand.h"

#include "broker/gateway/http_read.h"
#include "broker/gateway/http_write.h"
#include "broker/gateway/secure_dial.h"

#include <string.h>

struct errand {
    errand_fn *done;
    void *context;
    struct evbuffer *request;
    struct secure_dial *dial;
    struct bufferevent *conn;
    struct http_reader reply;
    struct event *deadline;
};

static void give_up(struct errand *errand, const char *cause)
{
    errand->done(errand->context, 0, (struct bytes){cause, strlen(cause)});
    errand_cancel(&errand);
}

static void finish(struct errand *errand)
{
    size_t len = evbuffer_get_length(errand->reply.body);
    const char *body = len ? (const char *)evbuffer_pullup(errand->reply.body, -1) : "";
    errand->done(errand->context, errand->reply.head.status, (struct bytes){body, len});
    errand_cancel(&errand);
}

static void on_input(struct bufferevent *conn, void *context)
{
    struct errand *errand = context;
    struct refusal refusal;
    if (http_read_head(&errand->reply, bufferevent_get_input(conn), &refusal) < 0 ||
        http_read_body(&errand->reply, bufferevent_get_input(conn), &refusal) < 0)
        give_up(errand, refusal.text);
    else if (evbuffer_get_length(errand->reply.body) > ERRAND_REPLY_MAX)
        give_up(errand, "its reply is too large");
    else if (errand->reply.stage == HTTP_COMPLETE)
        finish(errand);
}

static void on_end(UNUSED struct bufferevent *conn, short what, void *context)
{
    struct errand *errand = context;
    if ((what & BEV_EVENT_EOF) && errand->reply.head.framing == HTTP_UNTIL_CLOSE)
        finish(errand);
    else
        give_up(errand, "it hung up");
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *errand)
{
    give_up(errand, "no answer came in time");
}

static void on_dialled(void *context, struct bufferevent *conn, const struct refusal *refusal)
{
    struct errand *errand = context;
    errand->dial = NULL;
    errand->conn = conn;
    if (!conn) {
        give_up(errand, refusal->text);
        return;
    }
    bufferevent_write_buffer(conn, errand->request);
    bufferevent_setcb(conn, on_input, NULL, on_end, errand);
    conn_set_reading(conn, true);
}

struct errand *errand_start(struct gateway *gateway, const struct endpoint *target, struct http_head *request,
                            const struct buf *body, errand_fn *done, void *context)
{
    struct errand *errand = xcalloc(1, sizeof(*errand));
    *errand = (struct errand){.done = done, .context = context, .request = evbuffer_new()};
    (void)http_head_set(request, "Host", endpoint_format(target, PORT_HTTPS).text);
    (void)http_head_set(request, "User-Agent", "git/2 (stint/" STINT_VERSION ")");
    request->framing = body->len ? HTTP_SIZED : HTTP_NO_BODY;
    request->length = body->len;
    http_write_request(errand->request, request);
    evbuffer_add(errand->request, buf_text(body), body->len);
    http_expect_reply(&errand->reply, request->method);
    http_head_clear(request);

    struct route route;
    bool allowed = route_find(gateway->network, target, &route) == DENIAL_NONE;
    errand->dial = allowed ? secure_dial_start(gateway, &route, on_dialled, errand) : NULL;
    errand->deadline = evtimer_new(gateway->events, on_deadline, errand);
    timer_start(errand->deadline, allowed ? gateway->patience.idle : 0);
    return errand;
}

void errand_cancel(struct errand **errand)
{
    AUTO_FREE struct errand *ended = TAKE(*errand);
    if (!ended)
        return;
    secure_dial_cancel(&ended->dial);
    conn_close(&ended->conn);
    http_reader_clear(&ended->reply);
    evbuffer_free(ended->request);
    event_free(ended->deadline);
}
