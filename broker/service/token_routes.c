/* /v1/token (RFC 8693), /v1/revoke (RFC 7009) and /v1/loans. docs/openapi.json describes them. */
#include "broker/service/decide.h"
#include "broker/service/identify.h"
#include "broker/service/routes.h"
#include "common/clock.h"
#include "common/policy/caller_loans.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "providers/github_person.h"

#include <stdio.h>

#define EXCHANGE "urn:ietf:params:oauth:grant-type:token-exchange"
#define ACCESS_TOKEN "urn:ietf:params:oauth:token-type:access_token"

static const char *const rule_keys[] = {"permissions", "deliver", "push", "otherwise", NULL};
/* What a client needs to set up its tools. None of them is a secret, or says where one is. */
static const char *const public_settings[] = {
    "type",    "host",           "api_url",         "env",       "region",    "role_arn",
    "project", "project_number", "service_account", "client_id", "tenant_id", NULL};

static json_t *picked(const json_t *object, const char *const *keys)
{
    json_t *some = json_object();
    STRV_EACH (key, keys)
        if (json_object_get(object, key))
            json_object_set_nocheck(some, key, json_object_get(object, key));
    return some;
}

static json_t *scope_of(json_t *permissions)
{
    AUTO_BUF struct buf scope = BUF(16 * KIB);
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (permissions, name, level)
        buf_printf(&scope, "%s%s:%s", scope.len ? " " : "", name, json_string_value(level));
    return json_string(buf_text(&scope));
}

static json_t *rules_of(const json_t *granted, const char *role)
{
    json_t *rules = picked(granted, rule_keys);
    if (role)
        json_object_set_new(rules, "permissions",
                            github_person_cap(json_object_get(granted, "permissions"), role));
    return rules;
}

static void on_lent(void *data, const struct store_answer *answer)
{
    struct request *request = data;
    if (request_answer_trouble(request, answer))
        return;
    const char *provider = json_text_at(request->loan, "provider");
    const char *type = json_text_at(policy_get(request->policy, "providers", provider), "type");
    bool forge = json_object_get(request->loan, "permissions");
    /* Another provider's parts are for revoking, and hold its long-lived key. */
    json_t *parts = text_equal(type, "aws") ? answer->parts : NULL;
    time_t left = answer->expires_at - time(NULL);
    request_reply_json(
        request, HTTP_STATUS_OK,
        json_pack("{ss ss ss sI ss so* ss ss sb ss* sO* so*}", "access_token", answer->secret,
                  "issued_token_type", ACCESS_TOKEN, "token_type", parts ? "N_A" : "Bearer", "expires_in",
                  (json_int_t)(left > 0 ? left : 0), "expires_at", clock_format(answer->expires_at).text,
                  "scope", forge ? scope_of(answer->permissions) : NULL, "provider", provider,
                  "provider_type", type, "revocable", answer->revocable, "username", answer->username,
                  "parts", parts, "rules", forge ? rules_of(request->granted, answer->role) : NULL));
}

static void lend(struct request *request)
{
    const struct caller *caller = request->caller;
    const char *run = request_parameter(request, "run");
    char instance[2 * sizeof(caller->holder.hex)];
    (void)snprintf(instance, sizeof(instance), "%s%s", caller->holder.hex, run ? run : "");
    json_auto_t *details =
        json_pack("{ss ss* sO*}", "peer", request->peer, "client_run", run, "claims", caller->trail);
    bool forge = json_object_get(request->loan, "permissions");
    json_auto_t *requester = forge ? json_incref(caller->requester) : caller_with_user(caller);
    store_lend(request->service->store,
               &(struct store_request){.id = request->id,
                                       .caller = requester,
                                       .instance = instance,
                                       .loan = request->loan,
                                       .variant = request_parameter(request, "variant"),
                                       .details = details,
                                       .fresh = text_equal(request_parameter(request, "fresh"), "true")},
               on_lent, request);
}

static void on_subject(struct request *request, enum identify_outcome outcome, const char *reason)
{
    if (outcome != IDENTIFIED)
        request_refuse(request, outcome == IDENTIFY_REFUSED ? REBUFF_SUBJECT : REBUFF_UNAVAILABLE, "%s",
                       reason);
    else if (decide_exchange(request) == 0)
        lend(request);
}

static void exchange(struct request *request)
{
    const char *grant_type = request_parameter(request, "grant_type");
    struct error error;
    if (!grant_type)
        request_refuse(request, REBUFF_MALFORMED, "send a form with one grant_type, " EXCHANGE);
    else if (!text_equal(grant_type, EXCHANGE))
        request_rebuff(request, REBUFF_GRANT_TYPE);
    else if (wish_check_envelope(request, &error) < 0)
        request_refuse(request, REBUFF_MALFORMED, "%s", error.text);
    else
        identify(request, request_parameter(request, "subject_token"), AUDIENCE_OURS, on_subject);
}

static void on_revoked(void *request, const struct store_answer *answer)
{
    if (!request_answer_trouble(request, answer))
        request_reply_json(request, HTTP_STATUS_OK, json_object());
}

static void revoke_token(struct request *request)
{
    const char *token = request_parameter(request, "token");
    if (token)
        store_revoke(request->service->store, request->id, token, on_revoked, request);
    else
        request_refuse(request, REBUFF_MALFORMED, "send a form with one token");
}

static void list_loans(struct request *request)
{
    struct repo repo;
    struct error error;
    if (wish_read_resource(request, &repo, &error) < 0) {
        request_refuse(request, REBUFF_MALFORMED, "%s", error.text);
        return;
    }
    const struct caller *caller = request->caller;
    json_t *loans =
        caller_loans(request->policy, &(struct loan_query){.claims = caller->claims, .repo = &repo});
    json_t *providers = json_object();
    JSON_EACH (loan, loans) {
        const char *name = json_text_at(loan, "provider");
        json_object_set_new(providers, name,
                            picked(policy_get(request->policy, "providers", name), public_settings));
        json_object_del(loan, "rule");
    }
    request_reply_json(request, HTTP_STATUS_OK,
                       json_pack("{s{ss ss} so so}", "caller", "issuer", caller->issuer, "subject",
                                 caller->subject, "providers", providers, "loans", loans));
}

const struct service_route token_routes[] = {
    {"/v1/token", HTTP_POST, ROUTE_OPEN, .handle = exchange},
    {"/v1/revoke", HTTP_POST, ROUTE_OPEN, .handle = revoke_token},
    {"/v1/loans", HTTP_GET, ROUTE_CALLER, .handle = list_loans},
    {0},
};
