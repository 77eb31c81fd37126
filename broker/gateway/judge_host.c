/* Hosts that are no forge: those that get a static secret, and those that are only read. */
#include "broker/gateway/judges.h"
#include "common/network.h"
#include "common/text.h"

#include <string.h>

static json_t *loan_from(const struct exchange *exchange, const json_t *secret)
{
    JSON_EACH (loan, exchange->gateway->loans)
        if (text_equal(json_text_at(loan, "provider"), json_text_at(secret, "provider")))
            return loan;
    return NULL;
}

/* Of several secrets for one host, the one whose stand-in the request has; or else the first. */
static const json_t *choose_secret(const struct exchange *exchange)
{
    json_t *secrets = json_object_get(exchange->site, "secrets");
    JSON_EACH (secret, secrets) {
        const char *value = http_head_get(exchange->request, json_text_at(secret, "header"));
        const char *stand_in = json_text_at(loan_from(exchange, secret), "stand_in");
        if (value && stand_in && strstr(value, stand_in))
            return secret;
    }
    return json_array_get(secrets, 0);
}

static void judge_read(struct exchange *exchange)
{
    struct error why;
    const char *rule = screen_read(exchange->gateway->network, &exchange->route.target, exchange->request,
                                   &exchange->url, &why);
    if (rule)
        exchange_deny(exchange, rule, "%s", why.text);
    else
        exchange_pass(exchange, "network.read-only", NULL);
}

static void judge_with_secret(struct exchange *exchange, const json_t *secret)
{
    static const char *const credentials[] = {"key", "$key", "token", NULL};
    struct http_head *request = exchange->request;
    const json_t *methods = json_object_get(secret, "methods");
    const char *method = http_method_str(request->method);
    const char *provider = json_text_at(secret, "provider");
    bool sends = request->websocket ||
                 ((request->method == HTTP_GET || request->method == HTTP_HEAD) && !request_is_read(request));
    bool listed = json_list_has(methods, method) && (!sends || json_list_has(methods, "POST"));

    if (url_query_has(&exchange->url, credentials)) {
        exchange_deny(exchange, "builtin.credential",
                      "the query holds a key or a token; leave it out, since stint adds that of %s",
                      provider);
    } else if (listed) {
        exchange->loan = loan_from(exchange, secret);
        exchange->header = json_text_at(secret, "header");
        exchange->prefix = json_text_or(secret, "prefix", "");
        exchange_pass(exchange, "static.methods", NULL);
    } else if (request->method == HTTP_POST &&
               network_allows_post(exchange->gateway->network, &exchange->route.target, exchange->url.path)) {
        judge_read(exchange);
    } else {
        exchange_deny(
            exchange, "static.methods",
            "the methods of the provider %s do not allow this %s. Ask the user to do it from outside",
            provider, request->websocket ? "WebSocket" : method);
    }
}

void judge_host(struct exchange *exchange)
{
    const json_t *secret = choose_secret(exchange);
    screen_fields(exchange->request, json_object_get(secret, "headers"));
    if (pass_lfs_transfer(exchange))
        return;
    if (secret)
        judge_with_secret(exchange, secret);
    else
        judge_read(exchange);
}
