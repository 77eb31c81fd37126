#include "providers/remote.h"

#include "common/clock.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/stop.h"

#include <string.h>

#define APPROVAL_MOST_MS (900 * MS_PER_S) /* The service's own approve.timeout should end the wait first. */
#define APPROVAL_POLL_MS 2000
#define REQUEST_ID_MAX 64

static const char *const form_headers[] = {FORM_TYPE, NULL};

static const struct remedy remedies[] = {
    {"invalid_target", "it does not lend that to you; ask its operator"},
    {"invalid_request",
     "it did not accept this identity; check the provider's audience, or run `stint login`"},
    {"invalid_token", "it did not accept this identity; check the provider's audience, or run `stint login`"},
    {"access_denied", "it does not serve you; ask its operator"},
    {"authorization_pending", "no operator approved in time; ask one, and try again"},
    {NULL, "check the provider's url, or ask the service's operator"},
};

const struct issuer remote_issuer = {"the token service", oauth_error_code, .remedies = remedies};

const char *remote_request_id(const struct http_reply *reply)
{
    const char *id = json_text_or(reply->headers, "x-request-id", "");
    return text_made_of(id, TEXT_ALNUM "_-") && strlen(id) <= REQUEST_ID_MAX ? id : NULL;
}

/* What it posts brings a token to revoke, or revokes one, so the reply is always waited for. */
static int post(const struct provider *provider, const char *path, const struct buf *form,
                const struct remote_identity *identity, struct http_reply *reply, struct error *error)
{
    AUTO_FREE char *url = xasprintf("%s%s", json_text_at(provider->settings, "url"), path);
    struct http_request call = {.method = "POST",
                                .url = url,
                                .headers = form_headers,
                                .body = buf_text(form),
                                .certificate = identity ? identity->certificate.data : NULL,
                                .certificate_key = identity ? identity->key.data : NULL,
                                .see_through = true};
    if (form->full)
        return fail(error, "the request to the token service is too large; name fewer permissions");
    if (issuer_call(&remote_issuer, provider->network, &call, reply, error) == 0)
        return 0;
    return remote_request_id(reply) ? fail(error, "%s (request %s)", error->text, remote_request_id(reply))
                                    : -1;
}

static void add_terms(struct buf *form, const struct provider *provider, const struct mint_request *request)
{
    const json_t *loan = request->loan;
    bool forge = json_object_get(provider->settings, "forge");
    AUTO_FREE char *resource =
        xasprintf("https://%s/%s", json_text_or(loan, "host", ""), json_text_or(loan, "repo", ""));
    AUTO_FREE char *ttl = xasprintf("%lld", (long long)json_number_at(loan, "ttl"));
    AUTO_BUF struct buf scope = BUF(16 * KIB);
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (json_object_get(loan, "permissions"), name, level)
        buf_printf(&scope, "%s%s:%s", scope.len ? " " : "", name, json_string_value(level));

    form_add(form, "resource", json_text_or(loan, "repo", "")[0] ? resource : NULL);
    form_add(form, "audience", json_text_or(provider->settings, "provider", forge ? NULL : provider->name));
    form_add(form, "scope", scope.data);
    form_add(form, "trim", forge ? "true" : NULL);
    form_add(form, "ttl", ttl);
    form_add(form, "variant", request->variant);
    /* This run will revoke the token, so nobody else may hold it. */
    form_add(form, "fresh", "true");
    form_add(form, "run", request->run);
    form->full = form->full || scope.full;
}

static int exchange_once(const struct provider *provider, const struct mint_request *request,
                         struct http_reply *reply, struct error *error)
{
    AUTO_IDENTITY struct remote_identity identity = {0};
    http_reply_clear(reply);
    if (remote_identity_find(provider, &identity, error) < 0)
        return -1;
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    form_add(&form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    form_add(&form, "subject_token", identity.token.data);
    form_add(&form, "subject_token_type",
             identity.token.data ? "urn:ietf:params:oauth:token-type:jwt" : NULL);
    add_terms(&form, provider, request);
    return post(provider, "/v1/token", &form, &identity, reply, error);
}

int remote_exchange(const struct provider *provider, const struct mint_request *request,
                    struct http_reply *reply, struct error *error)
{
    int64_t deadline = clock_elapsed_ms() + APPROVAL_MOST_MS;
    for (bool told = false; exchange_once(provider, request, reply, error) < 0; told = true) {
        if (!text_equal(oauth_error_code(reply), "authorization_pending") || clock_elapsed_ms() > deadline)
            return -1;
        if (!told)
            say("waiting for an operator of %s to approve", json_text_at(provider->settings, "url"));
        if (!pause_unless_stopped(APPROVAL_POLL_MS))
            return fail(error, "the run ended");
    }
    return 0;
}

int remote_revoke(struct provider *provider, const struct credential *credential, struct error *error)
{
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    form_add(&form, "token", credential->secret.data);
    AUTO_REPLY struct http_reply reply = {0};
    /* At the end of a run nothing waits to retry, but another replica may answer at once. */
    if (post(provider, "/v1/revoke", &form, NULL, &reply, error) == 0 ||
        (reply.transient && post(provider, "/v1/revoke", &form, NULL, &reply, error) == 0))
        return 0;
    return fail(error, "%s; the service revokes it when its lease ends", error->text);
}

int remote_check(struct provider *provider, struct error *error)
{
    AUTO_IDENTITY struct remote_identity identity = {0};
    if (remote_identity_find(provider, &identity, error) < 0)
        return -1;
    AUTO_FREE char *url = xasprintf("%s/v1/loans", json_text_at(provider->settings, "url"));
    struct http_request call = {.method = "GET",
                                .url = url,
                                .bearer = identity.token.data,
                                .certificate = identity.certificate.data,
                                .certificate_key = identity.key.data};
    AUTO_REPLY struct http_reply reply = {0};
    return issuer_call(&remote_issuer, provider->network, &call, &reply, error);
}
