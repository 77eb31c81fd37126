#include "common/job_identity.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/login.h"
#include "providers/remote.h"
#include "providers/secret.h"

#include <stdlib.h>
#include <string.h>

static const struct remedy actions_remedies[] = {{NULL, "check that the job has \"id-token: write\""}};
static const struct issuer actions = {"GitHub Actions", .remedies = actions_remedies};

static int ask_actions(const struct provider *provider, struct buf *token, struct error *error)
{
    const char *base = getenv(ACTIONS_URL_VARIABLE);
    const char *secret = getenv(ACTIONS_TOKEN_VARIABLE);
    if (!base || !secret)
        return fail(error,
                    "this job has no identity; add \"id-token: write\" to its permissions. A pull request "
                    "from a fork never gets one");
    if (!text_after(base, "https://"))
        return fail(error, ACTIONS_URL_VARIABLE " is not an https:// URL; leave it as the runner sets it");
    AUTO_BUF struct buf url = BUF(8 * KIB);
    buf_printf(&url, "%s%caudience=", base, strchr(base, '?') ? '&' : '?');
    percent_add(&url, json_text_at(provider->settings, "audience"));
    struct http_request call = {.method = "GET", .url = buf_text(&url), .bearer = secret};
    AUTO_REPLY struct http_reply reply = {0};
    if (issuer_call(&actions, provider->network, &call, &reply, error) < 0)
        return -1;
    if (!is_token(json_text_at(reply.json, "value")))
        return issuer_malformed(&actions, "holds no token", error);
    return buf_add_text(token, json_text_at(reply.json, "value"));
}

static int read_gitlab_job(const struct provider *provider, struct buf *token, struct error *error)
{
    const char *audience = json_text_at(provider->settings, "audience");
    const char *found = job_token_for(audience);
    if (!is_token(found))
        return fail(error, "this job has no identity; add \"id_tokens: {STINT_ID_TOKEN: {aud: %s}}\" to it",
                    audience);
    return buf_add_text(token, found);
}

int remote_identity_find(const struct provider *provider, struct remote_identity *identity,
                         struct error *error)
{
    const json_t *settings = provider->settings;
    *identity = (struct remote_identity){BUF(SECRET_MAX), BUF(SECRET_MAX), BUF(SECRET_MAX)};
    if (json_text_at(settings, "certificate"))
        return provider_secret(provider, "certificate", &identity->certificate, error) < 0
                   ? -1
                   : provider_secret(provider, "certificate_key", &identity->key, error);
    if (json_text_at(settings, "identity"))
        return provider_token(provider, "identity", &identity->token, error);
    if (getenv(ACTIONS_URL_VARIABLE) || text_equal(getenv("GITHUB_ACTIONS"), "true"))
        return ask_actions(provider, &identity->token, error);
    if (text_equal(getenv("GITLAB_CI"), "true") || job_token_for(json_text_at(settings, "audience")))
        return read_gitlab_job(provider, &identity->token, error);
    return login_token(json_text_at(settings, "url"), provider->network, &identity->token, error);
}

void remote_identity_clear(struct remote_identity *identity)
{
    buf_clear(&identity->token);
    buf_clear(&identity->certificate);
    buf_clear(&identity->key);
}
