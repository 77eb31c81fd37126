#include "broker/gateway/exchange_reply.h"

#include "broker/gateway/channel.h"
#include "broker/gateway/exchange.h"

#include <strings.h>

static bool is_compressed(const struct http_head *reply)
{
    size_t codings = http_head_count(reply, "Content-Encoding");
    return codings > 1 ||
           (codings == 1 && strcasecmp(http_head_get(reply, "Content-Encoding"), "identity") != 0) ||
           http_head_get(reply, "Sec-WebSocket-Extensions");
}

static void report_rejection(const struct exchange *exchange)
{
    channel_send(exchange->gateway->channel,
                 json_pack("{ss sO sb ss}", "op", "rejected", "loan",
                           json_object_get(exchange->loan, "index"), "write", exchange->writes, "secret",
                           buf_text(&exchange->secret)));
}

bool exchange_review(void *context, struct relay *relay, struct http_head *reply)
{
    struct exchange *exchange = context;
    /* A session would be a credential too; and another service would be reached around the gateway. */
    http_head_remove(reply, "Set-Cookie, Alt-Svc");
    if (relay_mask(relay)->count > 0 && is_compressed(reply)) {
        struct refusal refusal;
        refusal_set(&refusal, HTTP_STATUS_BAD_GATEWAY,
                    "the server compressed its reply unasked, so it cannot be checked for the credential.");
        relay_refuse(relay, &refusal);
        return false;
    }
    if (exchange->loan && reply->status == HTTP_STATUS_UNAUTHORIZED)
        report_rejection(exchange);
    if (reply->status != HTTP_STATUS_OK) {
        exchange->learn = NULL;
        exchange->converts_advert = false;
    }
    if (exchange->review)
        exchange->review(exchange, reply);
    return true;
}

static struct bytes all_of(struct evbuffer *buffer)
{
    size_t len = evbuffer_get_length(buffer);
    return (struct bytes){len ? (const char *)evbuffer_pullup(buffer, -1) : "", len};
}

static int convert_advert(struct exchange *exchange, struct evbuffer *to, struct evbuffer *from, bool last)
{
    struct bytes rest = all_of(from);
    AUTO_BUF struct buf converted = BUF(rest.len + KIB);
    if (advert_convert(&exchange->advert, &rest, &converted) < 0 ||
        (last && exchange->advert.stage != ADVERT_DONE))
        return -1;
    evbuffer_drain(from, evbuffer_get_length(from) - rest.len);
    return evbuffer_add(to, buf_text(&converted), converted.len);
}

/* Whether the reply may go on waiting in memory. */
static bool hold(struct exchange *exchange, size_t len)
{
    struct gateway *gateway = exchange->gateway;
    gateway->held -= exchange->held_of_reply;
    bool room = len <= EXCHANGE_REPLY_MAX && gateway->held + len <= EXCHANGE_HELD_MAX;
    exchange->held_of_reply = room ? len : 0;
    gateway->held += exchange->held_of_reply;
    return room;
}

int exchange_filter(void *context, struct evbuffer *to, struct evbuffer *from, bool last)
{
    struct exchange *exchange = context;
    if (exchange->converts_advert)
        return convert_advert(exchange, to, from, last);
    if (exchange->learn && !hold(exchange, evbuffer_get_length(from)))
        exchange->learn = NULL;
    if (exchange->learn && !last)
        return 0;
    if (exchange->learn)
        exchange->learn(exchange, all_of(from));
    if (last) {
        exchange->gateway->held -= exchange->held + exchange->held_of_reply;
        exchange->held = exchange->held_of_reply = 0;
    }
    return evbuffer_add_buffer(to, from);
}
