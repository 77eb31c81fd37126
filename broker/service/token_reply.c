#include "broker/service/token_reply.h"

#include "common/clock.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "providers/github_person.h"

#include <string.h>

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
            json_object_set(some, key, json_object_get(object, key));
    return some;
}

static const json_t *settings_of(const struct request *request, const json_t *loan)
{
    return policy_get(request->policy, "providers", json_text_at(loan, "provider"));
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

/* The reply's members that are no secret and do not change while a lease is held, as a JSON object's text. */
static json_t *write_terms(const json_t *granted, const char *type, const struct store_answer *answer,
                           bool keys)
{
    bool forge = json_object_get(granted, "permissions");
    json_auto_t *terms =
        json_pack("{ss ss ss so* sO ss sb ss* so*}", "issued_token_type", ACCESS_TOKEN, "token_type",
                  keys ? "N_A" : "Bearer", "expires_at", clock_format(answer->expires_at).text, "scope",
                  forge ? scope_of(answer->permissions) : NULL, "provider",
                  json_object_get(granted, "provider"), "provider_type", type, "revocable", answer->revocable,
                  "username", answer->username, "rules", forge ? rules_of(granted, answer->role) : NULL);
    AUTO_FREE char *text = json_dumps(terms, JSON_COMPACT);
    return json_string(text);
}

/* Writing them is much of a request's work, so the decision keeps those of its latest lease. */
static const char *terms_of(json_t *decision, const char *type, const struct store_answer *answer, bool keys)
{
    json_t *kept = json_object_get(decision, "terms");
    json_t *permissions = json_object_get(kept, "permissions");
    if (!kept || json_number_at(kept, "expires_at") != answer->expires_at ||
        (permissions != answer->permissions && !json_equal(permissions, answer->permissions)) ||
        !text_equal(json_text_at(kept, "role"), answer->role ? answer->role : "")) {
        kept = json_pack("{sI sO* ss so*}", "expires_at", (json_int_t)answer->expires_at, "permissions",
                         answer->permissions, "role", answer->role ? answer->role : "", "text",
                         write_terms(json_object_get(decision, "granted"), type, answer, keys));
        json_object_set_new(decision, "terms", kept);
    }
    return json_text_at(kept, "text");
}

void reply_with_token(struct request *request, const struct store_answer *answer)
{
    const char *type = json_text_at(settings_of(request, json_object_get(request->decision, "loan")), "type");
    /* Another provider's parts are for revoking, and hold its long-lived key. */
    json_t *parts = text_equal(type, "aws") ? answer->parts : NULL;
    const char *terms = terms_of(request->decision, type, answer, parts != NULL);
    time_t left = answer->expires_at - time(NULL);
    AUTO_BUF struct buf body = BUF(MIB);
    buf_reserve(&body, KIB);
    buf_add_text(&body, "{\"access_token\":");
    if (!terms || json_add_text(&body, answer->secret) < 0 ||
        buf_printf(&body, ",\"expires_in\":%lld", (long long)(left > 0 ? left : 0)) < 0 ||
        (parts && json_add_member(&body, "parts", parts) < 0))
        body.full = true;
    else
        buf_printf(&body, ",%s\n", terms + strlen("{"));
    request_reply(request, HTTP_STATUS_OK, "application/json", &body);
}

void reply_with_loans(struct request *request, json_t *loans)
{
    json_t *providers = json_object();
    JSON_EACH (loan, loans) {
        json_object_set_new(providers, json_text_at(loan, "provider"),
                            picked(settings_of(request, loan), public_settings));
        json_object_del(loan, "rule");
    }
    request_reply_json(request, HTTP_STATUS_OK,
                       json_pack("{s{ss ss} so so}", "caller", "issuer", request->caller->issuer, "subject",
                                 request->caller->subject, "providers", providers, "loans", loans));
}
