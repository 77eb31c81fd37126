#include "broker/gateway/exchange.h"

#include "broker/gateway/ask_push.h"
#include "broker/gateway/channel.h"
#include "broker/gateway/exchange_reply.h"
#include "broker/gateway/record.h"
#include "broker/gateway/remote_rules.h"
#include "broker/gateway/secure_dial.h"
#include "broker/gateway/target.h"
#include "common/network.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

#define BORROWED_MAX (32 * KIB)

static void reset(struct exchange *exchange)
{
    channel_forget(exchange->gateway->channel, exchange);
    errand_cancel(&exchange->errand);
    secure_dial_cancel(&exchange->dial);
    url_clear(&exchange->url);
    push_clear(&exchange->push);
    json_decref(exchange->notes);
    json_decref(exchange->call);
    json_decref(exchange->approval);
    buf_clear(&exchange->secret);
    buf_clear(&exchange->username);
    exchange->gateway->held -= exchange->held + exchange->held_of_reply;
    *exchange = (struct exchange){.gateway = exchange->gateway,
                                  .route = exchange->route,
                                  .site = exchange->site,
                                  .relay = exchange->relay,
                                  .secret = BUF(BORROWED_MAX),
                                  .username = BUF(BORROWED_MAX)};
}

static void go_on(struct exchange *exchange)
{
    exchange_step *next = exchange->next;
    exchange->next = NULL;
    next(exchange);
}

void exchange_fail(struct exchange *exchange, enum http_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *cause = xvasprintf(format, args);
    va_end(args);
    AUTO_FREE char *shown = text_printable(cause, strlen(cause));
    const char *owner = status == HTTP_STATUS_FORBIDDEN ? exchange->gateway->owner : NULL;
    json_auto_t *text =
        json_sprintf("stint: %s%s%s", shown, owner ? " The policy's owner: " : "", owner ? owner : "");
    /* git shows nothing of an HTTP error once it has sent its push. */
    if (exchange->prefaced || push_shows_messages(exchange)) {
        push_break_off(exchange, json_string_value(text));
        return;
    }
    /* gh and git-lfs show "message", and npm shows "error". */
    json_auto_t *document = json_pack("{sO sO}", "message", text, "error", text);
    AUTO_BUF struct buf body = BUF(MIB);
    if (exchange->errors_in_json)
        (void)json_add_line(&body, document);
    else
        buf_printf(&body, "%s\n", json_string_value(text));
    relay_answer(exchange->relay, status,
                 exchange->errors_in_json ? "application/json; charset=utf-8" : "text/plain; charset=utf-8",
                 &body);
}

void exchange_deny(struct exchange *exchange, const char *rule, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *reason = xvasprintf(format, args);
    va_end(args);
    request_deny(exchange->gateway, &exchange->route.target, exchange->request,
                 json_pack("{sO* sO*}", "repo", json_object_get(exchange->loan, "repo"), "approval",
                           exchange->approval),
                 rule, reason);
    exchange_fail(exchange, HTTP_STATUS_FORBIDDEN, "refused by rule %s: %s.", rule, reason);
}

void exchange_gather(struct exchange *exchange, size_t len, exchange_step *next)
{
    struct gateway *gateway = exchange->gateway;
    const struct http_head *request = exchange->request;
    size_t most = request->framing != HTTP_CHUNKED && request->length < len ? (size_t)request->length : len;
    if (gateway->held - exchange->held + most > EXCHANGE_HELD_MAX) {
        exchange_fail(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE,
                      "too many large requests are being judged at once; try again.");
        return;
    }
    gateway->held += most - exchange->held;
    exchange->held = most;
    exchange->next = next;
    relay_want_body(exchange->relay, len);
}

struct bytes exchange_body(const struct exchange *exchange, bool *complete)
{
    struct evbuffer *body = relay_body(exchange->relay, complete);
    size_t len = evbuffer_get_length(body);
    return (struct bytes){len ? (const char *)evbuffer_pullup(body, -1) : "", len};
}

static void on_json_gathered(struct exchange *exchange)
{
    bool complete = false;
    struct bytes body = exchange_body(exchange, &complete);
    if (complete && body.len <= EXCHANGE_JSON_MAX && !http_head_get(exchange->request, "Content-Encoding"))
        exchange->notes = json_parse_object(body.at, body.len);
    if (exchange->notes)
        exchange->after_json(exchange);
    else
        exchange_deny(exchange, "api.malformed",
                      "the body must be one uncompressed JSON object of at most %zu KiB, with no key twice",
                      EXCHANGE_JSON_MAX / KIB);
}

void exchange_gather_json(struct exchange *exchange, exchange_step *next)
{
    exchange->after_json = next;
    exchange_gather(exchange, EXCHANGE_JSON_MAX + 1, on_json_gathered);
}

void exchange_set_json(struct exchange *exchange, const json_t *body)
{
    bool complete = false;
    struct evbuffer *buffer = relay_body(exchange->relay, &complete);
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    evbuffer_drain(buffer, evbuffer_get_length(buffer));
    evbuffer_add(buffer, text, strlen(text));
    exchange->request->framing = HTTP_SIZED;
    exchange->request->length = strlen(text);
}

size_t exchange_loan_index(const struct exchange *exchange)
{
    return (size_t)json_number_at(exchange->loan, "index");
}

bool exchange_still_waits(struct exchange *exchange, const json_t *reply)
{
    if (!exchange->approval)
        exchange->approval = json_incref(json_object_get(reply, "approval"));
    if (!json_flag_at(reply, "waiting"))
        return false;
    relay_hold(exchange->relay);
    push_say_where(exchange);
    return true;
}

static void on_borrowed(void *context, const json_t *reply)
{
    struct exchange *exchange = context;
    if (exchange_still_waits(exchange, reply))
        return;
    buf_clear(&exchange->secret);
    buf_clear(&exchange->username);
    if (!remote_rules_take(exchange, reply))
        exchange_fail(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE,
                      "the token service has just changed the rules; try again.");
    else if (json_text_at(reply, "secret") &&
             buf_add_text(&exchange->secret, json_text_at(reply, "secret")) == 0 &&
             buf_add_text(&exchange->username, json_text_or(reply, "username", "")) == 0)
        go_on(exchange);
    else
        exchange_fail(exchange, HTTP_STATUS_FORBIDDEN, "%s.", json_text_or(reply, "error", "no token came"));
}

void exchange_borrow(struct exchange *exchange, exchange_step *next)
{
    exchange->next = next;
    channel_ask(exchange->gateway->channel,
                json_pack("{ss sO sb}", "op", "borrow", "loan", json_object_get(exchange->loan, "index"),
                          "write", exchange->writes),
                on_borrowed, exchange);
}

void exchange_sign(const struct exchange *exchange, struct http_head *request, const char *header,
                   const char *prefix)
{
    AUTO_BUF struct buf value = BUF(3 * BORROWED_MAX);
    if (header) {
        buf_printf(&value, "%s%s", prefix, buf_text(&exchange->secret));
        (void)http_head_set(request, header, buf_text(&value));
    } else {
        buf_printf(&value, "%s:%s", buf_text(&exchange->username), buf_text(&exchange->secret));
        (void)http_head_set_basic(request, "Authorization", &value);
    }
}

void exchange_get_from_api(struct exchange *exchange, char *target, errand_fn *done)
{
    const char *host = json_text_at(exchange->site, "api_host");
    struct endpoint api = exchange->route.target;
    (void)endpoint_parse(host, strlen(host), &api);
    struct http_head request = {.method = HTTP_GET, .target = target};
    (void)http_head_set(&request, "Accept", "application/json");
    exchange_sign(exchange, &request, "Authorization", "Bearer ");
    exchange->errand = errand_start(exchange->gateway, &api, &request, &BUF(0), done, exchange);
}

static void on_dialled(void *context, struct bufferevent *server, const struct refusal *refusal)
{
    struct exchange *exchange = context;
    exchange->dial = NULL;
    if (server)
        relay_forward(exchange->relay, server);
    else
        exchange_fail(exchange, refusal->status, "%s", refusal->text);
}

static void send_on(struct exchange *exchange)
{
    /* A secret could not be found in a compressed reply. */
    if (relay_mask(exchange->relay)->count > 0)
        (void)http_head_set(exchange->request, "Accept-Encoding", "identity");
    if (relay_has_server(exchange->relay))
        relay_forward(exchange->relay, NULL);
    else
        exchange->dial = secure_dial_start(exchange->gateway, &exchange->route, on_dialled, exchange);
}

static void sign_and_send(struct exchange *exchange)
{
    struct mask *mask = relay_mask(exchange->relay);
    exchange_sign(exchange, exchange->request, exchange->header, exchange->prefix);
    mask_add(mask, exchange->secret.data, exchange->secret.len);
    if (!exchange->header) {
        const char *encoded = text_after(http_head_get(exchange->request, "Authorization"), "Basic ");
        mask_add(mask, encoded, strcspn(encoded, "="));
    }
    send_on(exchange);
}

void exchange_forward(struct exchange *exchange)
{
    if (exchange->loan)
        exchange_borrow(exchange, sign_and_send);
    else
        send_on(exchange);
}

static void on_recorded(void *exchange, const json_t *reply)
{
    if (json_text_at(reply, "error"))
        exchange_fail(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "nothing is changed without a record: %s.",
                      json_text_at(reply, "error"));
    else
        exchange_forward(exchange);
}

void exchange_pass_recorded(struct exchange *exchange, const char *event, json_t *records)
{
    channel_ask(exchange->gateway->channel,
                json_pack("{ss ss so}", "op", "record_writes", "event", event, "records", records),
                on_recorded, exchange);
}

void exchange_pass(struct exchange *exchange, const char *rule, json_t *fields)
{
    json_t *record = request_describe(&exchange->route.target, exchange->request);
    bool on_forge = json_object_get(exchange->site, "forge");
    json_object_update_new(record, json_pack("{sO* sO* ss ss}", "provider",
                                             json_object_get(exchange->loan, "provider"), "repo",
                                             on_forge ? json_object_get(exchange->loan, "repo") : NULL,
                                             "rule", rule, "decision", "allow"));
    json_object_update_new(record, fields);
    json_object_set(record, "approval", exchange->approval);
    if (exchange->writes) {
        exchange_pass_recorded(exchange, "api", json_pack("[o]", record));
        return;
    }
    /* An install reads thousands of paths. */
    if (!on_forge && request_is_read(exchange->request))
        json_object_del(record, "path");
    record_read(exchange->gateway->records, record);
    exchange_forward(exchange);
}

static void begin(struct exchange *exchange, struct http_head *request)
{
    reset(exchange);
    exchange->request = request;
    exchange->presented = http_head_get(request, "Authorization");
    const char *accept = http_head_get(request, "Accept");
    const char *type = http_head_get(request, "Content-Type");
    exchange->errors_in_json = (accept && strstr(accept, "json")) || (type && strstr(type, "json"));

    struct refusal refusal;
    struct error why;
    const char *rule = NULL;
    if (target_confirm(request, &exchange->route.target, PORT_HTTPS, &refusal) < 0) {
        request_deny(exchange->gateway, &exchange->route.target, request, NULL, "builtin.host", refusal.text);
        relay_refuse(exchange->relay, &refusal);
    } else if ((rule = screen_url(request, &exchange->url, &why))) {
        exchange_deny(exchange, rule, "%s", why.text);
    } else if (json_object_get(exchange->site, "forge")) {
        judge_forge(exchange);
    } else {
        judge_host(exchange);
    }
}

static void ask(void *context, struct relay *relay, struct http_head *request)
{
    struct exchange *exchange = context;
    exchange->relay = relay;
    if (relay_asks_again(relay))
        go_on(exchange);
    else
        begin(exchange, request);
}

static void end(void *exchange)
{
    reset(exchange);
    free(exchange);
}

void exchange_serve(struct client *client, const struct route *route)
{
    static const struct relay_judge judge = {
        .ask = ask, .review = exchange_review, .filter = exchange_filter, .end = end};
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));
    *exchange = (struct exchange){.gateway = client->gateway,
                                  .route = *route,
                                  .site = network_site(client->gateway->network, &route->target)};
    relay_start(client, &judge, exchange);
}
