/* A forge's API, by the tables in broker/forge. */
#include "broker/forge/graphql_rules.h"
#include "broker/forge/push_rules.h"
#include "broker/forge/rest_rules.h"
#include "broker/gateway/judges.h"
#include "common/text.h"

#include <string.h>

/* GitHub links to the next page by the repository's number, which the rules would not know for the run's. */
static void name_repository_in_links(struct exchange *exchange, struct http_head *reply)
{
    static const char numbered[] = "/repositories/";
    const char *links = http_head_get(reply, "Link");
    if (!links)
        return;
    AUTO_BUF struct buf named = BUF(HTTP_HEAD_MAX);
    for (const char *at = NULL; (at = strstr(links, numbered));) {
        buf_printf(&named, "%.*s/repos/%s", (int)(at - links), links, json_text_at(exchange->loan, "repo"));
        links = at + strlen(numbered) + strspn(at + strlen(numbered), TEXT_DIGITS);
    }
    if (buf_add_text(&named, links) == 0 && !named.full)
        (void)http_head_set(reply, "Link", named.data);
}

static void pass_rest(struct exchange *exchange, const struct rest_rule *rule)
{
    exchange->review = name_repository_in_links;
    if (!exchange->writes) {
        exchange_pass(exchange, "api.read", NULL);
        return;
    }
    /* GitHub reads JSON whatever the type says, but a form could name another method. */
    (void)http_head_set(exchange->request, "Content-Type", "application/json");
    exchange_pass(exchange, "api.reversible", json_pack("{ss}", "what", rule->what));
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
    if (exchange->writes && (request->method == HTTP_GET || request->method == HTTP_HEAD))
        exchange_deny(exchange, "api.malformed", "a read has no body; leave it out");
    else if (bound && names_a_fork(rest))
        exchange_deny(exchange, "forge.other-repository", "a personal token does not compare with a fork");
    else if (bound && !rule->needs)
        exchange_deny(
            exchange, "api.otherwise",
            "%s is not done from here (%s). Say in a pull request or a comment what is needed, or ask "
            "the user",
            rule->what, otherwise_words(exchange->loan));
    else if (bound && !loan_has_any(exchange->loan, rule->needs, level))
        exchange_deny(exchange, "grant.permissions",
                      "%s needs \"%.*s: %s\", which the user can add to the grant", rule->what,
                      (int)strcspn(rule->needs, " "), rule->needs, level);
    else
        pass_rest(exchange, rule);
}

static void learn_nodes(struct exchange *exchange, struct bytes body)
{
    json_auto_t *reply = json_loadb(body.at, body.len, JSON_ALLOW_NUL, NULL);
    graphql_learn(exchange->gateway->nodes, exchange->notes, json_object_get(reply, "data"));
}

static void judge_document(struct exchange *exchange)
{
    json_auto_t *loans = json_array();
    JSON_EACH (loan, exchange->gateway->loans)
        if (text_equal(json_text_at(loan, "forge"), json_text_at(exchange->site, "forge")))
            json_array_append(loans, loan);
    CLEANUP(graphql_verdict_clear) struct graphql_verdict verdict = {0};
    int judged = graphql_judge(exchange->notes, loans, exchange->gateway->nodes, &verdict);
    exchange->loan = verdict.loan;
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
    exchange_pass(exchange, verdict.rule, json_pack("{sO}", "fields", verdict.names));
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
