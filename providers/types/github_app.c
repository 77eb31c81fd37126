/*
 * `type: github-app`: installation tokens for one repository. A mint that GitHub refuses leaves in the
 * credential's details its last "issuer_status", and "retry_after": the seconds of a rate limit, or 0.
 */
#include "common/clock.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/lending.h"
#include "common/policy/loans.h"
#include "common/repo.h"
#include "common/text.h"
#include "providers/github_api.h"
#include "providers/github_person.h"
#include "providers/github_token.h"
#include "providers/stop.h"

#include <stdlib.h>
#include <string.h>

#define USERNAME "x-access-token"

#ifdef PROVIDER_KEYS

#define TTL_MAX 3600

static json_t *to_app_id(const char *text, UNUSED const struct reader *reader)
{
    return count_up_to(text, INT64_MAX);
}

static json_t *to_client_id(const char *text, UNUSED const struct reader *reader)
{
    return text_made_of(text, TEXT_ALNUM "._-") && strlen(text) <= 64 ? json_string(text) : NULL;
}

static const struct field settings_fields[] = {
    {.name = "app_id", &(const struct type){"the number on the App's settings page", .convert = to_app_id}},
    {.name = "client_id",
     &(const struct type){"the client ID on the App's settings page", .convert = to_client_id}},
    {.name = "key", &type_secret, .required = true},
    {.name = "host", &type_host},
    {.name = "api_url", &type_https_url},
    {0},
};

static void default_addresses(json_t *settings)
{
    cloud_default(settings, "host", json_string(REPO_DEFAULT_HOST));
    cloud_default(settings, "api_url", github_api_url(json_text_at(settings, "host")));
}

static int finish_settings(struct reader *reader, const struct node *node, json_t *settings)
{
    if (!json_object_get(settings, "app_id") == !json_object_get(settings, "client_id"))
        return schema_reject(reader, node, "app_id", "write exactly one of app_id and client_id");
    default_addresses(settings);
    return 0;
}

/* GitHub has no subgroups, so such an entry would match nothing. It is mostly the address of a page. */
static bool has_deep_path(json_t *repos)
{
    JSON_EACH (entry, repos) {
        struct repo pattern;
        if (json_is_string(entry) && repo_pattern_parse(json_string_value(entry), &pattern) == 0 &&
            strchr(pattern.path, '/') != strrchr(pattern.path, '/'))
            return true;
    }
    return false;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    static const char *const lists[] = {"repos", "also_read", NULL};
    STRV_EACH (key, lists)
        if (has_deep_path(json_object_get(grant, key)))
            return schema_reject(reader, node, key,
                                 "has more than OWNER/NAME; remove the rest, such as /tree/main");
    if (json_number_at(grant, "ttl") > TTL_MAX)
        return schema_reject(
            reader, node, "ttl",
            "is longer than GitHub's tokens last; write 1h or less, and longer runs get new tokens");
    return forge_grant_finish(reader, node, grant);
}

static char *describe(UNUSED const json_t *settings, const json_t *loan)
{
    int64_t ttl = json_number_at(loan, "ttl");
    int64_t overlap = loan_overlap(ttl);
    return forge_loan_describe(loan, ttl + overlap > TTL_MAX ? TTL_MAX - overlap : ttl);
}

static void default_remote_settings(json_t *settings)
{
    default_addresses(settings);
    cloud_default(settings, "forge", json_string("github"));
}

/* The service lowers these to what it grants. */
static void default_remote_grant(json_t *grant)
{
    cloud_default(grant, "permissions",
                  json_pack("{ss ss ss ss ss ss}", "contents", "write", "pull_requests", "write", "issues",
                            "write", "actions", "read", "checks", "read", "statuses", "read"));
}

static const struct served served = {
    .settings = KEYS("host", "api_url"),
    .grant = FORGE_GRANT_KEYS,
    .username = USERNAME,
    .default_settings = default_remote_settings,
    .default_grant = default_remote_grant,
};

const struct provider_kind github_app_kind = {
    .type = "github-app",
    .served = &served,
    .forge = true,
    .settings = settings_fields,
    .grant_fields = forge_grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .check_secret = cloud_check_rsa_key,
};

#else /* The calls. */

#define TOKEN_MAX (16 * KIB)
#define TOKEN_LIFE_S 3600
#define REVOKE_TIMEOUT_S 5
#define REVOKE_TRIES 3
#define REVOKE_WAIT_MOST_S 8 /* For a rate limit. Two such waits fit into the broker's last seconds. */

static void free_app(void *state)
{
    struct github_app *app = state;
    signing_key_close(&app->key);
    json_decref(app->installations);
    free(app);
}

struct github_app *github_app_load(struct provider *provider, struct error *error)
{
    pthread_mutex_lock(&provider->lock);
    struct github_app *app = provider->state;
    struct signing_key *key = app ? NULL : signing_key_open(provider, "key", error);
    if (key) {
        provider->state = app = xcalloc(1, sizeof(*app));
        app->key = key;
        app->installations = json_object();
    }
    pthread_mutex_unlock(&provider->lock);
    return app;
}

/* 0 forgets it. */
static void remember_installation(struct provider *provider, struct github_app *app, const char *repo,
                                  int64_t id)
{
    pthread_mutex_lock(&provider->lock);
    if (id)
        json_object_set_new(app->installations, repo, json_integer(id));
    else
        json_object_del(app->installations, repo);
    pthread_mutex_unlock(&provider->lock);
}

/* Returns its id, or -1. */
static int64_t find_installation(struct provider *provider, struct github_app *app, const char *repo,
                                 struct http_reply *reply, struct error *error)
{
    pthread_mutex_lock(&provider->lock);
    int64_t known = json_number_at(app->installations, repo);
    pthread_mutex_unlock(&provider->lock);
    if (known)
        return known;
    AUTO_FREE char *path = xasprintf("/repos/%s/installation", repo);
    if (github_call_as_app(provider, app, &(struct github_call){.method = "GET", .path = path}, reply,
                           error) < 0)
        return -1;
    if (reply->status / 100 == 3)
        return fail(
            error,
            "%s has been renamed or transferred, and stint does not follow a move; outside the sandbox, "
            "correct the remote and the grant, then run `stint pin`",
            repo);
    if (reply->status == 404)
        return fail(error,
                    "the App is not installed on %s, or there is no such repository; install the App on it "
                    "(the App's settings, Install App)",
                    repo);
    if (reply->status != 200 || json_number_at(reply->json, "id") <= 0)
        return github_refusal(reply, "that is no installation, so check host and api_url", error);
    if (json_text_at(reply->json, "suspended_at"))
        return fail(
            error,
            "the App's installation for %s is suspended; its owner can lift that in the App's settings",
            repo);
    remember_installation(provider, app, repo, json_number_at(reply->json, "id"));
    return json_number_at(reply->json, "id");
}

/* Only a loan's empty "repositories" stands for all that the installation has. */
static json_t *token_request(const json_t *loan, const char *name)
{
    json_t *wanted =
        json_pack("{s[s] sO}", "repositories", name, "permissions", json_object_get(loan, "permissions"));
    json_t *listed = json_object_get(loan, "repositories");
    if (json_array_size(listed) > 0)
        json_object_set(wanted, "repositories", listed);
    else if (json_is_array(listed))
        json_object_del(wanted, "repositories");
    return wanted;
}

static int ask_for_token(struct provider *provider, struct github_app *app, const json_t *loan,
                         struct http_reply *reply, struct error *error)
{
    const char *repo = json_text_or(loan, "repo", "");
    const char *name = strchr(repo, '/');
    json_t *permissions = json_object_get(loan, "permissions");
    /* To GitHub, an empty or missing field means everything that the installation has. */
    if (!name || strchr(++name, '/') || json_object_size(permissions) == 0)
        return fail(error, "a token needs a repository of the form OWNER/NAME, and at least one permission");
    json_auto_t *wanted = token_request(loan, name);
    AUTO_BUF struct buf body = BUF(64 * KIB);
    if (json_add_line(&body, wanted) < 0)
        return fail(error, "the grant names too many permissions");

    /* A 404 may mean that the App was installed anew, under another id. */
    for (int try = 0; try == 0 || (try == 1 && reply->status == 404); try++) {
        int64_t id = find_installation(provider, app, repo, reply, error);
        if (id < 0)
            return -1;
        AUTO_FREE char *path = xasprintf("/app/installations/%lld/access_tokens", (long long)id);
        struct github_call call = {.method = "POST", .path = path, .body = body.data, .see_through = true};
        if (github_call_as_app(provider, app, &call, reply, error) < 0)
            return -1;
        if (reply->status == 201)
            return 0;
        remember_installation(provider, app, repo, 0);
    }
    AUTO_FREE char *asked = permissions_format(permissions);
    AUTO_FREE char *remedy = xasprintf(
        "give the App's installation %s and these permissions, spelt as GitHub does: %s; or narrow the grant",
        repo, asked);
    if (reply->status == 422)
        return github_refusal(reply, remedy, error);
    return github_refusal(reply,
                          "check that the App's installation is not suspended, and that its owner's IP allow "
                          "list admits this machine",
                          error);
}

static json_t *describe_failure(const struct github_app *app, const struct http_reply *reply)
{
    int64_t limited_ms = app->limited_until_ms - clock_elapsed_ms();
    return json_pack("{sI sI}", "retry_after",
                     (json_int_t)(limited_ms > 0 ? (limited_ms + MS_PER_S - 1) / MS_PER_S : 0),
                     "issuer_status", (json_int_t)reply->status);
}

static int mint(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error)
{
    AUTO_REPLY struct http_reply reply = {0};
    struct github_app *app = github_app_load(provider, error);
    if (!app)
        return -1;
    if (ask_for_token(provider, app, request->loan, &reply, error) < 0) {
        credential->details = describe_failure(app, &reply);
        return -1;
    }

    const char *token = json_text_or(reply.json, "token", "");
    *credential =
        (struct credential){.secret = BUF(TOKEN_MAX), .username = USERNAME, .lifetime_s = TOKEN_LIFE_S};
    if (!token[0] || text_has_control(token, strlen(token)) || buf_add_text(&credential->secret, token) < 0)
        return fail(error, "GitHub's reply holds no usable token; check host and api_url");
    time_t expires = 0;
    if (clock_parse(json_text_or(reply.json, "expires_at", ""), &expires) < 0 ||
        expires <= http_server_time(&reply))
        return fail(error, "GitHub's token has no valid expiry, so it was not lent; try again");
    credential->lifetime_s = expires - http_server_time(&reply);
    if (github_token_check(provider, request->loan, reply.json, error) < 0)
        return fail(error,
                    "GitHub's token %s, so it was not lent; if that happens again, tell the App's owner",
                    error->text);
    credential->details = json_pack("{sO}", "granted", json_object_get(reply.json, "permissions"));
    return json_object_get(request->loan, "person")
               ? github_person_check(provider, request->loan, credential, error)
               : 0;
}

static int revoke_token(struct provider *provider, const struct credential *credential, struct error *error)
{
    static const struct github_call call = {.method = "DELETE",
                                            .path = "/installation/token",
                                            .timeout_s = REVOKE_TIMEOUT_S,
                                            .see_through = true};
    for (int try = 1;; try++) {
        AUTO_REPLY struct http_reply reply = {0};
        int r = github_call_with(provider, &call, credential->secret.data, &reply, error);
        /* A 401 says that it is dead already, but only of a token that GitHub was seen to accept. */
        if (r == 0 && (reply.status == 204 || (reply.status == 401 && credential->details)))
            return 0;
        if (r == 0)
            (void)github_refusal(&reply, "suspend the App's installation to stop the token now", error);
        bool unknown_yet = reply.status == 401 && try < GITHUB_SETTLE_MS / GITHUB_SETTLE_STEP_MS;
        if (!unknown_yet && (try >= REVOKE_TRIES || (r < 0 && !reply.transient)))
            return -1;
        int64_t limit = github_rate_limit(&reply);
        if (limit > REVOKE_WAIT_MOST_S)
            return -1;
        pause_regardless((limit > 0 ? limit * MS_PER_S : 0) + GITHUB_SETTLE_STEP_MS);
    }
}

static int check(struct provider *provider, struct error *error)
{
    AUTO_REPLY struct http_reply reply = {0};
    struct github_app *app = github_app_load(provider, error);
    int r = app ? github_call_as_app(provider, app, &(struct github_call){.method = "GET", .path = "/app"},
                                     &reply, error)
                : -1;
    return r == 0 && reply.status != 200 ? github_refusal(&reply, "check host and api_url", error) : r;
}

const struct provider_ops github_app_ops = {
    .mint = mint,
    .revoke = revoke_token,
    .check = check,
    .free_state = free_app,
};

#endif
