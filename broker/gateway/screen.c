#include "broker/gateway/screen.h"

#include "broker/gateway/record.h"
#include "common/network.h"
#include "common/secret_shape.h"
#include "common/text.h"

#include <string.h>

#define PATH_RECORDED 512

/* None of these says who is asking, or changes a request's method, path or host. */
static const char *const listed_fields[] = {
    /* HTTP */
    "accept", "accept-encoding", "accept-language", "cache-control", "content-encoding", "content-type",
    "expect", "host", "if-match", "if-modified-since", "if-none-match", "if-range", "if-unmodified-since",
    "pragma", "range", "sec-websocket-key", "sec-websocket-version", "user-agent",
    /* git and GitHub */
    "git-protocol", "graphql-features", "time-zone", "x-github-api-version",
    /* Models' APIs */
    "anthropic-beta", "anthropic-dangerous-direct-browser-access", "anthropic-version", "conversation_id",
    "idempotency-key", "openai-beta", "openai-organization", "openai-project", "originator", "session-id",
    "session_id", "x-app", "x-client-request-id", "x-codex-*", "x-goog-api-client", "x-stainless-*",
    /* Package registries */
    "cargo-protocol", "npm-command", "npm-scope", NULL};

/* These POSTs pass as reads. Sent as a form, their bodies could hold a login for some other route. */
static void pin_fetch_type(struct http_head *request, const struct url *url)
{
    if (text_ends_with(url->path, "/git-upload-pack"))
        (void)http_head_set(request, "Content-Type", "application/x-git-upload-pack-request");
    else if (text_ends_with(url->path, "/info/lfs/objects/batch"))
        (void)http_head_set(request, "Content-Type", "application/vnd.git-lfs+json");
}

const char *screen_url(struct http_head *request, struct url *url, struct error *why)
{
    static const char *const credentials[] = {"access_token",  "api_key",      "apikey",        "auth_token",
                                              "authorization", "bearer_token", "client_secret", "job_token",
                                              "oauth_token",   "password",     "private_token", NULL};
    static const char *const overrides[] = {"_method", "$httpmethod", "x-http-method-override", NULL};
    if (url_parse(request->target, url, why) < 0)
        return "builtin.path";
    const char *name = url_query_has(url, credentials);
    if (name) {
        error_set(why, "the query holds a credential (%s); leave it out, since stint adds the run's own",
                  name);
        return "builtin.credential";
    }
    if (url_query_has(url, overrides)) {
        error_set(why, "the query names another method; use that method itself");
        return "builtin.method";
    }
    AUTO_FREE char *target = xasprintf("%s%s", url->path, url->query);
    http_head_set_target(request, target);
    pin_fetch_type(request, url);
    return NULL;
}

bool request_is_read(const struct http_head *request)
{
    return (request->method == HTTP_GET || request->method == HTTP_HEAD) && request->length == 0 &&
           request->framing != HTTP_CHUNKED;
}

const char *screen_read(const json_t *network, const struct endpoint *target, struct http_head *request,
                        const struct url *url, struct error *why)
{
    request->websocket = false;
    if (request_is_read(request) ||
        (request->method == HTTP_POST && network_allows_post(network, target, url->path)))
        return NULL;
    error_set(
        why,
        "%s is open for reading only, with no login. Ask the user to publish or upload from outside, or "
        "to add a grant for it",
        endpoint_format(target, PORT_HTTPS).text);
    return "network.read-only";
}

void screen_fields(struct http_head *request, const json_t *more)
{
    for (size_t i = 0; i < request->count;) {
        AUTO_FREE char *name = xstrdup(request->fields[i].name);
        text_lower(name);
        if (text_matches_any(name, listed_fields) || json_list_has(more, name))
            i++;
        else
            http_head_remove(request, name);
    }
}

json_t *request_describe(const struct endpoint *target, const struct http_head *request)
{
    size_t len = strcspn(request->target, "?#");
    AUTO_FREE char *path = xstrndup(request->target, len < PATH_RECORDED ? len : PATH_RECORDED);
    /* Only the secret goes: a request must not keep its whole path off the record by ending in a fake one. */
    AUTO_FREE char *safe = text_redacted(path);
    return json_pack("{ss ss so}", "target", endpoint_format(target, 0).text, "method",
                     http_method_str(request->method), "path", json_printable(safe));
}

void request_deny(struct gateway *gateway, const struct endpoint *target, const struct http_head *request,
                  json_t *more, const char *rule, const char *reason)
{
    json_t *fields = request_describe(target, request);
    json_object_update_new(
        fields, json_pack("{ss ss so}", "what", "api", "rule", rule, "reason", json_printable(reason)));
    json_object_update_new(fields, more);
    record_refused_request(gateway->records, fields);
}
