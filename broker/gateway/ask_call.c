#include "broker/gateway/ask_call.h"

#include "broker/forge/push_rules.h"
#include "broker/forge/rest_rules.h"
#include "broker/forge/terms.h"
#include "broker/gateway/channel.h"
#include "common/digest.h"
#include "common/text.h"

#include <string.h>

#define STRING_SHOWN 300
#define BODY_SENT (8 * KIB)

/* While it waits, the exchange's `call` holds the api_call's texts and values, and "outside". */

bool gateway_confirms(const struct gateway *gateway, const char *kind)
{
    return json_list_has(gateway->confirm, kind);
}

static void refuse_call(struct exchange *exchange, const char *why)
{
    const json_t *call = exchange->call;
    if (json_flag_at(call, "outside")) {
        AUTO_FREE char *words = otherwise_words(exchange->loan, why);
        exchange_deny(exchange, json_text_at(call, "rule"), "%s (%s). %s", json_text_at(call, "cause"), words,
                      json_text_at(call, "instead"));
    } else {
        exchange_deny(exchange, "approve.confirm", "%s needs a yes, and %s", exchange->what, why);
    }
}

static void on_answer(void *context, const json_t *reply)
{
    struct exchange *exchange = context;
    if (exchange_still_waits(exchange, reply))
        return;
    if (json_text_at(reply, "error"))
        refuse_call(exchange, json_text_at(reply, "error"));
    else
        exchange_pass(exchange, json_text_at(exchange->call, "rule"),
                      json_incref(json_object_get(exchange->call, "fields")));
}

/* Cuts long strings short, so that none can push another field out of the prompt. Returns whether it did. */
static bool abridge(json_t *value)
{
    bool cut = json_string_length(value) > STRING_SHOWN;
    if (cut) {
        AUTO_FREE char *start = text_printable(json_string_value(value), STRING_SHOWN);
        AUTO_FREE char *shorter = xasprintf("%s...", start);
        json_string_set(value, shorter);
    }
    const char *key = NULL;
    json_t *inner = NULL;
    json_object_foreach (value, key, inner)
        cut |= abridge(inner);
    JSON_EACH (item, value)
        cut |= abridge(item);
    return cut;
}

/* The fields of a body that say where a call lands, each at its place. NULL if it has none. */
static json_t *aim_of(json_t *value)
{
    static const char *const aiming[] = {"id",   "*Id",   "*Ids",        "*_id",  "*_ids",    "*[bB]ranch*",
                                         "base", "ref",   "ref[A-Z]*",   "*Ref*", "tag_name", "target*",
                                         "name", "force", "repository*", NULL};
    json_auto_t *aim = json_object();
    const char *key = NULL;
    json_t *inner = NULL;
    json_object_foreach (value, key, inner)
        json_object_set_new(aim, key, text_matches_any(key, aiming) ? json_incref(inner) : aim_of(inner));
    for (size_t i = 0; i < json_array_size(value); i++) {
        AUTO_FREE char *place = xasprintf("[%zu]", i);
        json_object_set_new(aim, place, aim_of(json_array_get(value, i)));
    }
    return json_object_size(aim) > 0 ? TAKE(aim) : NULL;
}

static void describe_body(json_t *message, const json_t *content, struct bytes body)
{
    json_auto_t *copy = json_deep_copy(content);
    json_auto_t *aim = aim_of(copy);
    if (aim) {
        AUTO_FREE char *aim_text = json_dumps(aim, JSON_COMPACT | JSON_SORT_KEYS);
        json_object_set_new(message, "aim_sha256", json_string(digest_of_text(aim_text).hex));
    }
    bool cut = abridge(copy);
    AUTO_FREE char *text = copy ? json_dumps(copy, JSON_COMPACT) : xstrdup("");
    AUTO_FREE char *start = text_printable(text, strnlen(text, BODY_SENT));
    json_object_update_new(message,
                           json_pack("{ss sb sI ss}", "body", start, "abridged", cut, "body_len",
                                     (json_int_t)body.len, "body_sha256", digest_of(body.at, body.len).hex));
}

static void send_question(struct exchange *exchange, const json_t *content)
{
    bool complete = false;
    const json_t *call = exchange->call;
    AUTO_FREE char *line = xasprintf("%s %s", http_method_str(exchange->request->method), exchange->url.path);
    json_t *message =
        json_pack("{ss ss sO sb ss so so}", "op", "ask", "what", "api", "loan",
                  json_object_get(exchange->loan, "index"), "outside", json_flag_at(call, "outside"),
                  "action", exchange->what, "call", json_printable(json_text_or(call, "name", line)), "query",
                  json_printable(exchange->url.query));
    describe_body(message, json_object_get(call, "name") ? json_object_get(call, "arguments") : content,
                  exchange_body(exchange, &complete));
    channel_ask(exchange->gateway->channel, message, on_answer, exchange);
}

/* The body is written anew from what was parsed, so that the forge reads what the person did. */
static void on_gathered(struct exchange *exchange)
{
    bool complete = false;
    struct bytes body = exchange_body(exchange, &complete);
    bool whole =
        complete && body.len <= EXCHANGE_JSON_MAX && !http_head_get(exchange->request, "Content-Encoding");
    json_auto_t *content = whole ? json_loadb(body.at, body.len, JSON_REJECT_DUPLICATES, NULL) : NULL;
    if (!whole || (body.len > 0 && !content)) {
        refuse_call(exchange,
                    "only a call with no body, or with up to 1 MiB of JSON, can be shown to the user");
        return;
    }
    const char *foreign = json_text_at(exchange->call, "foreign");
    if (foreign && json_object_get(content, foreign)) {
        exchange_deny(exchange, "forge.other-repository", "%s names another repository; leave it out",
                      foreign);
        return;
    }
    if (content)
        exchange_set_json(exchange, content);
    send_question(exchange, content);
}

static void hold(struct exchange *exchange, const struct api_call *call, bool outside)
{
    AUTO_FREE char *usual = xasprintf("%s is not done from here", exchange->what);
    exchange->call =
        json_pack("{sb ss so* so* so* so ss* ss*}", "outside", outside, "rule", call->rule, "fields",
                  call->fields, "name", call->name ? json_printable(call->name) : NULL, "arguments",
                  json_deep_copy(call->arguments), "cause", json_printable(call->cause ? call->cause : usual),
                  "instead", call->instead, "foreign", call->foreign);
}

void pass_write_confirmed(struct exchange *exchange, const struct api_call *call)
{
    if (!gateway_confirms(exchange->gateway, "api-write")) {
        exchange_pass(exchange, call->rule, call->fields);
        return;
    }
    hold(exchange, call, false);
    exchange_gather(exchange, EXCHANGE_JSON_MAX + 1, on_gathered);
}

void judge_otherwise(struct exchange *exchange, const struct api_call *call)
{
    hold(exchange, call, true);
    AUTO_FREE char *lack = otherwise_lack(exchange->loan, call->needs);
    if (!loan_asks(exchange->loan))
        refuse_call(exchange, NULL);
    else if (!exchange->writes)
        refuse_call(exchange, "nobody is asked about a read");
    else if (lack)
        refuse_call(exchange, lack);
    else
        exchange_gather(exchange, EXCHANGE_JSON_MAX + 1, on_gathered);
}
