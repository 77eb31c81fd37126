#include "broker/service/caller.h"

#include "common/policy/who.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

#define NAME_MAX_LEN 1024
#define USER_CHARACTERS TEXT_ALNUM "-_.@+"

static const char *const renewed[] = {"at_hash", "c_hash", "exp", "iat", "jti",
                                      "nbf",     "nonce",  "rh",  "uti", NULL};
static const char *const leads[] = {"actor",  "email",  "job_id",     "pipeline_id",  "run_attempt",
                                    "run_id", "serial", "user_login", "workflow_ref", NULL};

static json_t *name_at(const json_t *claims, const char *key)
{
    json_t *value = json_object_get(claims, key);
    size_t len = json_string_length(value);
    return len > 0 && len <= NAME_MAX_LEN && !text_has_control(json_string_value(value), len) ? value : NULL;
}

/* A claim that the issuer's settings name. If it is missing, nothing else may take its place. */
static void add_named(json_t *requester, const char *key, const json_t *claims, const char *claim)
{
    json_t *value = claim ? name_at(claims, claim) : NULL;
    if (claim)
        json_object_set_new(requester, key, value ? json_incref(value) : json_string(""));
}

static json_t *trail_of(const json_t *claims)
{
    json_auto_t *trail = json_object();
    STRV_EACH (key, leads)
        if (name_at(claims, key))
            json_object_set(trail, key, name_at(claims, key));
    return json_object_size(trail) > 0 ? TAKE(trail) : NULL;
}

json_t *caller_lasting_claims(const struct caller *caller)
{
    json_t *lasting = json_copy(caller->claims);
    STRV_EACH (key, renewed)
        json_object_del(lasting, key);
    return lasting;
}

struct caller *caller_new(json_t *claims, const json_t *issuer, time_t expires_at)
{
    if (!name_at(claims, "iss") || !name_at(claims, "sub"))
        return NULL;
    struct caller *caller = xcalloc(1, sizeof(*caller));
    *caller = (struct caller){
        .references = 1,
        .claims = json_incref(claims),
        .issuer = json_text_at(claims, "iss"),
        .subject = json_text_at(claims, "sub"),
        .requester =
            json_pack("{sO sO}", "issuer", name_at(claims, "iss"), "subject", name_at(claims, "sub")),
        .trail = trail_of(claims),
        .expires_at = expires_at,
        .decisions = json_object(),
    };
    add_named(caller->requester, "user", claims, json_text_at(issuer, "user_claim"));
    add_named(caller->requester, "login", claims, json_text_at(issuer, "github_login_claim"));

    json_auto_t *lasting = caller_lasting_claims(caller);
    AUTO_FREE char *text = json_dumps(lasting, JSON_COMPACT | JSON_SORT_KEYS);
    if (text)
        caller->holder = digest_of_text(text);
    else
        caller_release(&caller);
    return caller;
}

struct digest caller_key(const char *issuer, const char *subject)
{
    AUTO_FREE char *name = xasprintf("%s\n%s", issuer ? issuer : "", subject);
    return digest_of_text(name);
}

json_t *caller_with_user(const struct caller *caller)
{
    /* The names in certificates are the organisation's own to give. */
    bool certified = text_equal(caller->issuer, WHO_CERTIFICATE);
    if (json_object_get(caller->requester, "user") ||
        (certified && text_made_of(caller->subject, USER_CHARACTERS)))
        return json_incref(caller->requester);
    AUTO_FREE char *user =
        xasprintf("%.24s-%.32s", caller->subject, caller_key(caller->issuer, caller->subject).hex);
    for (char *c = user; *(c += strspn(c, USER_CHARACTERS));)
        *c = '-';
    json_t *requester = json_copy(caller->requester);
    json_object_set_new(requester, "user", json_string(user));
    return requester;
}

struct caller *caller_hold(struct caller *caller)
{
    caller->references++;
    return caller;
}

void caller_release(struct caller **caller)
{
    struct caller *held = TAKE(*caller);
    if (!held || --held->references > 0)
        return;
    json_decref(held->claims);
    json_decref(held->requester);
    json_decref(held->trail);
    json_decref(held->decisions);
    free(held);
}
