#include "broker/gateway/dial.h"

#include "broker/gateway/http_read.h"
#include "broker/gateway/lookup.h"
#include "broker/gateway/meter.h"
#include "broker/gateway/race.h"
#include "broker/gateway/record.h"
#include "broker/gateway/upstream.h"

#include <stdlib.h>
#include <string.h>

struct dial {
    struct gateway *gateway;
    struct route route;
    enum dial_reach reach;
    dialled_fn *done;
    void *context;

    struct event *begin;
    struct event *deadline;
    struct lookup *lookup;
    struct race *race;
    struct bufferevent *conn;
    struct http_reader proxy_reply;
};

static void finish(struct dial *dial, const struct refusal *refusal)
{
    dial->done(dial->context, refusal ? NULL : TAKE(dial->conn), refusal);
    dial_cancel(&dial);
}

static void give_up(struct dial *dial, enum http_status status, const char *cause)
{
    struct refusal refusal;
    refusal_set(&refusal, status, "%s is allowed, but %s could not be reached: %s.",
                endpoint_format(&dial->route.target, 0).text,
                dial->route.kind == ROUTE_PROXY ? "the upstream proxy" : "it", cause);
    finish(dial, &refusal);
}

/* A lookup already tells a name's servers something, so it counts whether or not a connection follows. */
static void record(const struct dial *dial)
{
    record_egress(dial->gateway->records, &dial->route.target, dial->route.rule);
}

static void on_proxy_reply(struct bufferevent *conn, void *context)
{
    struct dial *dial = context;
    struct refusal refusal;
    if (http_read_head(&dial->proxy_reply, bufferevent_get_input(conn), &refusal) < 0) {
        give_up(dial, HTTP_STATUS_BAD_GATEWAY, "its answer is not HTTP");
        return;
    }
    if (dial->proxy_reply.stage == HTTP_IN_HEAD)
        return;

    conn_set_reading(conn, false);
    bufferevent_setcb(conn, NULL, NULL, NULL, NULL);
    unsigned status = dial->proxy_reply.head.status;
    upstream_explain(&dial->route, status, &refusal);
    finish(dial, status / 100 == 2 ? NULL : &refusal);
}

static void on_proxy_end(UNUSED struct bufferevent *conn, UNUSED short what, void *dial)
{
    give_up(dial, HTTP_STATUS_BAD_GATEWAY, "it hung up");
}

static void on_raced(void *context, int fd, int failure)
{
    struct dial *dial = context;
    dial->race = NULL;
    if (fd < 0) {
        give_up(dial, HTTP_STATUS_BAD_GATEWAY, strerror(failure));
        return;
    }
    meter_open(fd, endpoint_format(&dial->route.target, 0).text);
    dial->conn = conn_new(dial->gateway->events, fd);
    if (dial->route.kind != ROUTE_PROXY || dial->reach == DIAL_HOP) {
        finish(dial, NULL);
        return;
    }
    http_expect_reply(&dial->proxy_reply, HTTP_CONNECT);
    upstream_write_connect(&dial->route, bufferevent_get_output(dial->conn));
    bufferevent_setcb(dial->conn, on_proxy_reply, NULL, on_proxy_end, dial);
    conn_set_reading(dial->conn, true);
}

/* Every address that the gateway dials outside the sandbox comes through here. */
static void try_addresses(struct dial *dial, json_t *texts)
{
    struct addresses passed = {0};
    enum denial denial = DENIAL_UNUSABLE;
    JSON_EACH (text, texts) {
        struct endpoint found;
        if (!json_is_string(text) ||
            endpoint_parse(json_string_value(text), json_string_length(text), &found) < 0 ||
            !found.is_address)
            continue;
        enum denial verdict = route_judge_address(&dial->route, &found.address);
        if (verdict == DENIAL_NONE)
            addresses_add(&passed, &found.address);
        else if (denial != DENIAL_METADATA)
            denial = verdict;
    }

    if (passed.count == 0) {
        struct refusal refusal;
        deny_connection(dial->gateway, &dial->route.target, denial, &refusal);
        finish(dial, &refusal);
        return;
    }
    record(dial);
    dial->race = race_start(dial->gateway->events, &passed, dial->route.hop.port, on_raced, dial);
}

static void on_looked_up(void *context, const json_t *reply)
{
    struct dial *dial = context;
    dial->lookup = NULL;
    json_t *addresses = json_object_get(reply, "addresses");
    if (json_array_size(addresses) > 0) {
        try_addresses(dial, addresses);
        return;
    }
    record(dial);
    give_up(dial, HTTP_STATUS_BAD_GATEWAY, json_text_or(reply, "error", "the name has no address"));
}

/* The hop's addresses in the form of the broker's answer, or NULL if it has to be asked. */
static json_t *known_addresses(const struct route *route)
{
    struct endpoint_text literal = endpoint_format(&route->hop, route->hop.port);
    if (route->kind == ROUTE_HOST_PORT)
        return json_pack("[ss]", "127.0.0.1", "[::1]");
    return route->hop.is_address ? json_pack("[s]", literal.text) : NULL;
}

static void on_begin(UNUSED int fd, UNUSED short what, void *context)
{
    struct dial *dial = context;
    json_auto_t *addresses = known_addresses(&dial->route);
    if (addresses) {
        try_addresses(dial, addresses);
        return;
    }
    dial->lookup = lookup_start(dial->gateway->lookups, &dial->route.hop, on_looked_up, dial);
    if (!dial->lookup)
        give_up(dial, HTTP_STATUS_SERVICE_UNAVAILABLE, "too many names are being looked up; try again");
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *dial)
{
    give_up(dial, HTTP_STATUS_GATEWAY_TIMEOUT, "no answer came in time");
}

struct dial *dial_start(struct gateway *gateway, const struct route *route, enum dial_reach reach,
                        dialled_fn *done, void *context)
{
    struct dial *dial = xcalloc(1, sizeof(*dial));
    *dial =
        (struct dial){.gateway = gateway, .route = *route, .reach = reach, .done = done, .context = context};
    dial->begin = evtimer_new(gateway->events, on_begin, dial);
    dial->deadline = evtimer_new(gateway->events, on_deadline, dial);
    event_active(dial->begin, EV_TIMEOUT, 0);
    timer_start(dial->deadline, gateway->patience.dial);
    return dial;
}

void dial_cancel(struct dial **dial)
{
    AUTO_FREE struct dial *ended = TAKE(*dial);
    if (!ended)
        return;
    if (ended->lookup)
        record(ended);
    lookup_cancel(&ended->lookup);
    race_cancel(&ended->race);
    conn_close(&ended->conn);
    http_reader_clear(&ended->proxy_reply);
    event_free(ended->begin);
    event_free(ended->deadline);
}
