/* `type: gitlab`: project access tokens, made with a maintainer's personal token. */
#include "common/clock.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/lending.h"
#include "common/policy/loans.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/issuer.h"
#include "providers/stop.h"

#include <string.h>

#define USERNAME "stint"

#ifdef PROVIDER_KEYS

#define TTL_MAX 86400

static const struct field settings_fields[] = {
    {.name = "token", &type_secret, .required = true},
    {.name = "host", &type_host},
    {0},
};

static void default_addresses(json_t *settings)
{
    json_object_update_missing_new(settings,
                                   json_pack("{ss ss}", "host", "gitlab.com", "env", "GITLAB_TOKEN"));
    json_object_set_new(settings, "api_url",
                        json_sprintf("https://%s/api/v4", json_text_at(settings, "host")));
}

static int finish_settings(UNUSED struct reader *reader, UNUSED const struct node *node, json_t *settings)
{
    default_addresses(settings);
    return 0;
}

static int check_permissions(struct reader *reader, const struct node *node, json_t *grant)
{
    static const char *const writable[] = {"contents", "issues", "pull_requests", NULL};
    bool enters = text_equal(json_text_at(grant, "deliver"), "token");
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (json_object_get(grant, "permissions"), name, level) {
        bool reads = text_equal(json_string_value(level), "read");
        if (text_equal(json_string_value(level), "admin") ||
            !(text_in(name, writable) || (reads && text_equal(name, "actions"))))
            return schema_reject(reader, node, "permissions",
                                 "has one that GitLab's tokens do not carry; write contents, issues or "
                                 "pull_requests with read or write, or \"actions: read\"");
        if (enters && !reads && !text_equal(name, "contents"))
            return schema_reject(reader, node, "deliver",
                                 "would let in a token with the scope api, which can replace itself with one "
                                 "that stint cannot revoke; remove it, or write nothing but contents");
    }
    if (enters && !loan_permits(grant, "contents", "read"))
        return schema_reject(
            reader, node, "deliver",
            "would let in a token with the scope read_api, which also reads the code; remove "
            "it, or add \"contents: read\"");
    return 0;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    if (json_number_at(grant, "ttl") > TTL_MAX)
        return schema_reject(reader, node, "ttl",
                             "is too long; write 24h or less, and longer runs get new tokens");
    return forge_grant_finish(reader, node, grant) < 0 ? -1 : check_permissions(reader, node, grant);
}

static char *describe(UNUSED const json_t *settings, const json_t *loan)
{
    return forge_loan_describe(loan, json_number_at(loan, "ttl"));
}

static void default_remote_settings(json_t *settings)
{
    default_addresses(settings);
    cloud_default(settings, "forge", json_string("gitlab"));
}

/* The service lowers these to what it grants. */
static void default_remote_grant(json_t *grant)
{
    cloud_default(grant, "permissions",
                  text_equal(json_text_at(grant, "deliver"), "token")
                      ? json_pack("{ss}", "contents", "write")
                      : json_pack("{ss ss ss ss}", "contents", "write", "pull_requests", "write", "issues",
                                  "write", "actions", "read"));
}

static const struct served served = {
    .settings = KEYS("host"),
    .grant = FORGE_GRANT_KEYS,
    .username = USERNAME,
    .default_settings = default_remote_settings,
    .default_grant = default_remote_grant,
};

const struct provider_kind gitlab_kind = {
    .type = "gitlab",
    .served = &served,
    .forge = true,
    .settings = settings_fields,
    .grant_fields = forge_grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
};

#else /* The calls. */

#define REPORTER 20
#define DEVELOPER 30
#define DAY_S 86400
#define DATE_LEN 10
#define SETTLE_TRIES 6 /* Over 8 s, for which git may refuse a token that has just been made. */
#define STEP_MS 250
#define REVOKE_TIMEOUT_S 5
#define REVOKE_TRIES 3

/* GitLab's errors are sentences, so the status has to do. */
static const char *error_code(const struct http_reply *reply)
{
    switch (reply->status) {
    case 400:
        return "bad_request";
    case 401:
        return "unauthorized";
    case 403:
        return "forbidden";
    case 404:
        return "not_found";
    default:
        return reply->status == 405 || reply->status / 100 == 3 ? "moved" : NULL;
    }
}

#define NEEDS_MAINTAINER                                                                                     \
    "token must be a personal token with the scope api, of a Maintainer of the project, and the group must " \
    "allow project access tokens (on gitlab.com, Premium or above)"

static const struct remedy remedies[] = {
    {"unauthorized", "the token has expired or may not do this; " NEEDS_MAINTAINER},
    {"bad_request", NEEDS_MAINTAINER},
    {"forbidden", NEEDS_MAINTAINER},
    {"not_found", "there is no such project, or the token's owner cannot see it; check the remote and host"},
    {"moved", "the project has moved, and stint does not follow; outside the sandbox, correct the remote and "
              "the grant, then run `stint pin`"},
    {NULL, "check host"},
};

static const struct issuer gitlab = {"GitLab", error_code, .remedies = remedies};

static char *tokens_url(const struct provider *provider, const char *repo)
{
    AUTO_BUF struct buf project = BUF(KIB);
    percent_add(&project, repo);
    return xasprintf("%s/projects/%s/access_tokens", json_text_at(provider->settings, "api_url"),
                     buf_text(&project));
}

static char *self_url(const struct provider *provider)
{
    return xasprintf("%s/personal_access_tokens/self", json_text_at(provider->settings, "api_url"));
}

static bool on_discussions(const json_t *loan, const char *level)
{
    return loan_permits(loan, "issues", level) || loan_permits(loan, "pull_requests", level);
}

static json_t *least_scopes(const json_t *loan)
{
    json_t *scopes = json_array();
    if (loan_permits(loan, "contents", "read"))
        json_list_add(scopes,
                      loan_permits(loan, "contents", "write") ? "write_repository" : "read_repository");
    /* The gateway reads with a token that cannot write, and asks the API whether a push is a fast-forward. */
    bool gateway_reads =
        !text_equal(json_text_at(loan, "deliver"), "token") && !loan_permits(loan, "contents", "write");
    if (on_discussions(loan, "write"))
        json_list_add(scopes, "api");
    else if (gateway_reads || on_discussions(loan, "read") || loan_permits(loan, "actions", "read"))
        json_list_add(scopes, "read_api");
    return scopes;
}

/* A field that is left out means more to GitLab. A token ends when its date begins, in UTC. */
static json_t *token_terms(const struct mint_request *request)
{
    const json_t *loan = request->loan;
    int64_t ttl = json_number_at(loan, "ttl");
    bool develops = loan_permits(loan, "contents", "write") || loan_permits(loan, "pull_requests", "write");
    return json_pack("{ss+ so si ss#}", "name", "stint-", request->run, "scopes", least_scopes(loan),
                     "access_level", develops ? DEVELOPER : REPORTER, "expires_at",
                     clock_format(time(NULL) + ttl + loan_overlap(ttl) + DAY_S).text, DATE_LEN);
}

static int64_t seconds_left(const struct http_reply *reply)
{
    AUTO_FREE char *midnight = xasprintf("%sT00:00:00Z", json_text_or(reply->json, "expires_at", ""));
    return seconds_until(reply, midnight);
}

/* In what the token that was made is more than was asked for; or NULL. */
static const char *excess(const json_t *terms, const struct http_reply *reply)
{
    json_t *scopes = json_object_get(reply->json, "scopes");
    int64_t level = json_number_at(reply->json, "access_level");
    if (json_array_size(scopes) == 0)
        return "scopes";
    JSON_EACH (scope, scopes)
        if (!json_is_string(scope) ||
            !json_list_has(json_object_get(terms, "scopes"), json_string_value(scope)))
            return "scopes";
    if (level <= 0 || level > json_number_at(terms, "access_level"))
        return "role";
    bool later = strcmp(json_text_or(reply->json, "expires_at", ""), json_text_at(terms, "expires_at")) > 0;
    return later || seconds_left(reply) <= 0 ? "expiry" : NULL;
}

/* The status with which git's own server answers the token; 0 for none. */
static long try_with_git(const struct provider *provider, const char *repo, const char *token)
{
    AUTO_BUF struct buf pair = BUF(2 * ISSUER_TOKEN_MAX);
    AUTO_BUF struct buf login = BUF(4 * ISSUER_TOKEN_MAX);
    buf_printf(&pair, USERNAME ":%s", token);
    buf_add_text(&login, "Authorization: Basic ");
    base64_add(&login, pair.data, pair.len);
    AUTO_FREE char *url = xasprintf("https://%s/%s.git/info/refs?service=git-upload-pack",
                                    json_text_at(provider->settings, "host"), repo);
    struct http_request request = {.method = "GET",
                                   .url = url,
                                   .headers =
                                       (const char *const[]){login.data, "Git-Protocol: version=2", NULL},
                                   .timeout_s = REVOKE_TIMEOUT_S};
    AUTO_REPLY struct http_reply reply = {0};
    struct error ignored;
    return http_send(provider->network, &request, &reply, &ignored) == 0 ? reply.status : 0;
}

/*
 * git gives up at its first 401, so a token is lent only once GitLab knows it. The tries are few, since ten
 * refusals in a minute can have this machine's address banned for an hour.
 */
static int wait_until_accepted(const struct provider *provider, const char *repo, const char *token,
                               struct error *error)
{
    for (int try = 1;; try++) {
        long status = try_with_git(provider, repo, token);
        if (status != 401 && status != 403 && status != 404)
            return 0;
        if (try == SETTLE_TRIES || !pause_unless_stopped(STEP_MS << (try - 1)))
            return fail(error, "GitLab still refuses its own new token (%ld), so it was not lent; try again",
                        status);
    }
}

/* Gives the last status; 0 for none, with the cause in `error`. */
static long send_delete(const struct provider *provider, const char *url, const char *bearer,
                        struct error *error)
{
    struct http_request call = {
        .method = "DELETE", .url = url, .bearer = bearer, .timeout_s = REVOKE_TIMEOUT_S, .see_through = true};
    for (int try = 1;; try++) {
        AUTO_REPLY struct http_reply reply = {0};
        int r = http_send(provider->network, &call, &reply, error);
        if (try == REVOKE_TRIES || (r < 0 ? !reply.transient : reply.status < 500 && reply.status != 429))
            return reply.status;
        pause_regardless(STEP_MS);
    }
}

static int revoke_token(struct provider *provider, const struct credential *credential, struct error *error)
{
    long long id = json_number_at(credential->parts, "id");
    AUTO_FREE char *tokens = tokens_url(provider, json_text_at(credential->parts, "repo"));
    AUTO_FREE char *url = xasprintf("%s/%lld", tokens, id);
    long status = send_delete(provider, url, json_text_at(credential->parts, "source"), error);
    if (status == 0 || status == 204)
        return status ? 0 : -1;

    /*
     * The source may have expired or lost sight of the project, or the project may have moved. A token of any
     * scope can revoke itself, and only its own refusal shows that "no such token" meant what it said.
     */
    AUTO_FREE char *self = self_url(provider);
    long own = status < 500 && credential->secret.len
                   ? send_delete(provider, self, credential->secret.data, error)
                   : 0;
    if (own == 204 || (own == 401 && (status == 400 || status == 404)))
        return 0;
    return fail(error, "GitLab answered %ld; revoke token %lld under the project's Settings, Access tokens",
                status, id);
}

static int mint(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error)
{
    const char *repo = json_text_or(request->loan, "repo", "");
    json_auto_t *terms = token_terms(request);
    AUTO_BUF struct buf source = BUF(ISSUER_TOKEN_MAX);
    AUTO_BUF struct buf body = BUF(REQUEST_BODY_MAX);
    compact_json_add(&body, terms);
    AUTO_FREE char *url = tokens_url(provider, repo);
    AUTO_REPLY struct http_reply reply = {0};
    if (provider_token(provider, "token", &source, error) < 0)
        return -1;
    struct http_request call = {.method = "POST",
                                .url = url,
                                .headers = (const char *const[]){"Content-Type: application/json", NULL},
                                .bearer = source.data,
                                .body = body.data,
                                .see_through = true};
    if (issuer_call(&gitlab, provider->network, &call, &reply, error) < 0)
        return -1;

    /* From here on a failure leaves the token to be revoked. One with no date may last a year. */
    json_int_t id = json_number_at(reply.json, "id");
    int64_t left = seconds_left(&reply);
    /* The source is kept, since a command or a keyring can no longer be asked once the run is ending. */
    credential->parts = json_pack("{ss ss sI}", "source", source.data, "repo", repo, "id", id);
    if (issuer_accept(&gitlab, json_text_at(reply.json, "token"),
                      left > 0 && left < INT32_MAX ? left : 365 * DAY_S, INT32_MAX, credential, error) < 0) {
        /* The broker revokes only what has a secret. */
        struct error why;
        return id > 0 && revoke_token(provider, credential, &why) < 0
                   ? fail(error, "%s. It was not revoked: %s", error->text, why.text)
                   : -1;
    }
    credential->username = USERNAME;
    credential->details = json_pack("{sI sO sO}", "token_id", id, "scopes", json_object_get(terms, "scopes"),
                                    "access_level", json_object_get(terms, "access_level"));
    const char *wider = id > 0 ? excess(terms, &reply) : "id";
    if (wider)
        return fail(error,
                    "GitLab's token does not match the request in its %s, so it was not lent; if that "
                    "happens again, tell the instance's administrator",
                    wider);
    return loan_permits(request->loan, "contents", "read")
               ? wait_until_accepted(provider, repo, credential->secret.data, error)
               : 0;
}

static int check(struct provider *provider, struct error *error)
{
    AUTO_BUF struct buf source = BUF(ISSUER_TOKEN_MAX);
    AUTO_FREE char *url = self_url(provider);
    AUTO_REPLY struct http_reply reply = {0};
    if (provider_token(provider, "token", &source, error) < 0 ||
        issuer_call(&gitlab, provider->network,
                    &(struct http_request){.method = "GET", .url = url, .bearer = source.data}, &reply,
                    error) < 0)
        return -1;
    JSON_EACH (scope, json_object_get(reply.json, "scopes"))
        if (text_equal(json_string_value(scope), "api"))
            return 0;
    return fail(error, NEEDS_MAINTAINER);
}

const struct provider_ops gitlab_ops = {
    .mint = mint,
    .revoke = revoke_token,
    .check = check,
};

#endif
