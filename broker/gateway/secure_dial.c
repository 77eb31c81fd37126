#include "broker/gateway/secure_dial.h"

#include "broker/gateway/tls.h"

struct secure_dial {
    struct gateway *gateway;
    struct endpoint target;
    dialled_fn *done;
    void *context;

    struct dial *dial;
    struct bufferevent *conn;
    struct event *deadline;
};

static void finish(struct secure_dial *dial, const struct refusal *refusal)
{
    dial->done(dial->context, refusal ? NULL : TAKE(dial->conn), refusal);
    secure_dial_cancel(&dial);
}

static void give_up(struct secure_dial *dial, const char *cause)
{
    struct refusal refusal;
    refusal_set(
        &refusal, HTTP_STATUS_BAD_GATEWAY,
        "TLS with %s failed, so nothing was sent: %s. If it has a private CA, the user can name that in "
        "network.ca_file.",
        endpoint_format(&dial->target, 0).text, cause);
    finish(dial, &refusal);
}

static void on_handshake(struct bufferevent *conn, short what, void *dial)
{
    if (!(what & BEV_EVENT_CONNECTED)) {
        give_up(dial, tls_failure(conn));
        return;
    }
    bufferevent_setcb(conn, NULL, NULL, NULL, NULL);
    finish(dial, NULL);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *dial)
{
    give_up(dial, "no answer came in time");
}

static void on_dialled(void *context, struct bufferevent *conn, const struct refusal *refusal)
{
    struct secure_dial *dial = context;
    dial->dial = NULL;
    dial->conn = conn;
    if (!conn) {
        finish(dial, refusal);
        return;
    }
    tls_connect(dial->gateway->tls, &dial->target, &dial->conn);
    bufferevent_setcb(dial->conn, NULL, NULL, on_handshake, dial);
    timer_start(dial->deadline, dial->gateway->patience.dial);
}

struct secure_dial *secure_dial_start(struct gateway *gateway, const struct route *route, dialled_fn *done,
                                      void *context)
{
    struct secure_dial *dial = xcalloc(1, sizeof(*dial));
    *dial =
        (struct secure_dial){.gateway = gateway, .target = route->target, .done = done, .context = context};
    dial->deadline = evtimer_new(gateway->events, on_deadline, dial);
    dial->dial = dial_start(gateway, route, DIAL_TARGET, on_dialled, dial);
    return dial;
}

void secure_dial_cancel(struct secure_dial **dial)
{
    AUTO_FREE struct secure_dial *ended = TAKE(*dial);
    if (!ended)
        return;
    dial_cancel(&ended->dial);
    conn_close(&ended->conn);
    event_free(ended->deadline);
}
