/* A forge's API, by the tables in broker/forge. */
#include "broker/forge/graphql_rules.h"
#include "broker/forge/rest_rules.h"
#include "broker/forge/terms.h"
#include "broker/gateway/ask_call.h"
#include "broker/gateway/judges.h"
#include "broker/gateway/remote_rules.h"
#include "common/text.h"

#include <string.h>

#define INSTEAD "Say in a pull request or a comment what is needed, or ask the user"

static json_t *loans_here(const struct exchange *exchange)
{
    json_t *loans = json_array();
    JSON_EACH (loan, exchange->gateway->loans)
        if (text_equal(json_text_at(loan, "forge"), json_text_at(exchange->site, "forge")))
            json_array_append(loans, loan);
    return loans;
}

void name_repository_in_links(struct exchange *exchange, struct http_head *reply)
{
    const char *links = http_head_get(reply, "Link");
    if (!links)
        return;
    AUTO_FREE char *base =
        xasprintf("<https://%s%s", endpoint_format(&exchange->route.target, PORT_HTTPS).text,
                  json_text_at(exchange->site, "rest"));
    AUTO_FREE char *numbered = xasprintf("%s/repositories/", base);
    AUTO_BUF struct buf named = BUF(HTTP_HEAD_MAX);
    for (const char *at = NULL; (at = strstr(links, numbered));) {
        buf_printf(&named, "%.*s%s/repos/%s", (int)(at - links), links, base,
                   json_text_at(exchange->loan, "repo"));
        links = at + strlen(numbered) + strspn(at + strlen(numbered), TEXT_DIGITS);
    }
    if (buf_add_text(&named, links) == 0 && !named.full)
        (void)http_head_set(reply, "Link", named.data);
}

static void pass_write(struct exchange *exchange)
{
    /* GitHub reads JSON whatever the type says, but a form could name another method. */
    (void)http_head_set(exchange->request, "Content-Type", "application/json");
    pass_write_confirmed(
        exchange, &(struct api_call){"api.reversible", .fields = json_pack("{ss}", "what", exchange->what)});
}

static void judge_unruled_call(struct exchange *exchange, const char *rest)
{
    const char *method = http_method_str(exchange->request->method);
    const struct rest_rule *rule = rest_irreversible_for(method, rest);
    const char *second = json_flag_at(exchange->loan, "wide") ? rest_second_need(method, rest) : NULL;
    bool has_first = rule->needs && loan_has_any(exchange->loan, rule->needs, "write");
    if (exchange->writes)
        exchange->what = rule->what;
    (void)http_head_set(exchange->request, "Content-Type", "application/json");
    judge_otherwise(exchange, &(struct api_call){"api.otherwise", json_pack("{ss}", "what", exchange->what),
                                                 .instead = INSTEAD,
                                                 .needs = second && has_first ? second : rule->needs});
}

static void judge_fields(struct exchange *exchange)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (exchange->notes, key, value) {
        if (!rest_field_is_listed(key)) {
            exchange_deny(exchange, "api.fields",
                          "with a personal token only listed fields pass, and the body has another. Send the "
                          "title, the text, the state, branches, labels and people only");
            return;
        }
    }
    json_auto_t *loans = loans_here(exchange);
    if (!head_is_within(loans, exchange->loan, json_object_get(exchange->notes, "head"),
                        json_object_get(exchange->notes, "head_repo"))) {
        exchange_deny(exchange, "forge.other-repository", FOREIGN_HEAD);
        return;
    }
    exchange_set_json(exchange, exchange->notes);
    pass_write(exchange);
}

/* With a personal token, a field could carry a write into any repository of its owner. */
static void judge_write(struct exchange *exchange, const char *rest)
{
    const struct http_head *request = exchange->request;
    bool wide = json_flag_at(exchange->loan, "wide");
    /* Labels are only names, and may come as a bare list. */
    bool has_fields =
        (request->length > 0 || request->framing == HTTP_CHUNKED) && !text_ends_with(rest, "/labels");
    if (wide && exchange->url.query[0])
        exchange_deny(exchange, "api.malformed",
                      "a write has no query string; put its fields in a JSON body");
    else if (wide && has_fields)
        exchange_gather_json(exchange, judge_fields);
    else
        pass_write(exchange);
}

static bool names_a_fork(const char *rest)
{
    return text_after(rest, "/compare/") && (strchr(rest, ':') || strcasestr(rest, "%3a"));
}

void judge_rest(struct exchange *exchange, const char *rest)
{
    const struct http_head *request = exchange->request;
    exchange->writes = !request_is_read(request);
    const char *level = exchange->writes ? "write" : "read";
    const struct rest_rule *rule = rest_rule_for(http_method_str(request->method), rest);
    bool bound = exchange->writes || json_flag_at(exchange->loan, "wide");
    exchange->what = rule->what;
    if (exchange->writes && (request->method == HTTP_GET || request->method == HTTP_HEAD))
        exchange_deny(exchange, "api.malformed", "a read has no body; leave it out");
    else if (bound && names_a_fork(rest))
        exchange_deny(exchange, "forge.other-repository", "a personal token does not compare with a fork");
    else if (bound && !rule->needs)
        judge_unruled_call(exchange, rest);
    else if (bound && !loan_has_any(exchange->loan, rule->needs, level))
        exchange_deny(exchange, "grant.permissions",
                      "%s needs \"%.*s: %s\", which the user can add to the grant", rule->what,
                      (int)strcspn(rule->needs, " "), rule->needs, level);
    else if (exchange->writes)
        judge_write(exchange, rest);
    else
        exchange_pass(exchange, "api.read", NULL);
}

/* gh asks for these to check its login and the forge's version, and an Enterprise Server may want a login. */
bool pass_forge_facts(struct exchange *exchange, const char *path)
{
    static const char *const facts[] = {"", "/", "/meta", "/rate_limit", NULL};
    if (!request_is_read(exchange->request) || !text_in(path, facts))
        return false;
    json_auto_t *loans = loans_here(exchange);
    exchange->loan = json_array_get(loans, 0);
    exchange_pass(exchange, "api.read", NULL);
    return true;
}

static void learn_nodes(struct exchange *exchange, struct bytes body)
{
    json_auto_t *reply = json_loadb(body.at, body.len, JSON_ALLOW_NUL, NULL);
    graphql_learn(exchange->gateway->nodes, exchange->notes, json_object_get(reply, "data"));
}

static void judge_document(struct exchange *exchange)
{
    json_auto_t *loans = loans_here(exchange);
    CLEANUP(graphql_verdict_clear) struct graphql_verdict verdict = {0};
    int judged = graphql_judge(exchange->notes, loans, exchange->gateway->nodes, &verdict);
    exchange->loan = verdict.loan;
    /* Only this loan's token is sent, so only its rules are needed. */
    if (remote_rules_awaited(exchange))
        return;
    if (judged < 0) {
        exchange_deny(exchange, verdict.rule, "%s", verdict.why.text);
        return;
    }
    exchange_set_json(exchange, verdict.body);
    (void)http_head_set(exchange->request, "Content-Type", "application/json");
    json_decref(exchange->notes);
    exchange->notes = json_incref(verdict.fields);
    exchange->writes = verdict.writes;
    exchange->learn = learn_nodes;
    exchange->what = verdict.what;
    struct api_call call = {
        .rule = verdict.rule,
        .fields = json_pack("{sO}", "fields", verdict.names),
        .name = json_string_value(verdict.call),
        .arguments = verdict.arguments,
        .cause = verdict.why.text,
        .instead = INSTEAD,
        .needs = verdict.needs,
    };
    if (verdict.outside)
        judge_otherwise(exchange, &call);
    else if (verdict.writes && !loan_is_unruled(exchange->loan))
        pass_write_confirmed(exchange, &call);
    else
        exchange_pass(exchange, call.rule, call.fields);
}

void judge_graphql(struct exchange *exchange)
{
    /* A parameter there would take the place of the body's. */
    if (exchange->url.query[0])
        exchange_deny(exchange, "api.malformed",
                      "a GraphQL request has no query string; put it all in the body");
    else
        exchange_gather_json(exchange, judge_document);
}
