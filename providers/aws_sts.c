#include "providers/aws_sts.h"

#include "common/text.h"
#include "providers/aws_keys.h"
#include "providers/encode.h"
#include "providers/oidc.h"
#include "providers/xml.h"

#include <stdio.h>
#include <string.h>

#define VERSION "2011-06-15"
#define POLICY_MAX 2048 /* With the policies' ARNs. */
#define SESSION_NAME_MAX 64
#define BAD_REQUEST                                                                                          \
    "a value is not acceptable; check session_policy, tags and source_identity, and that ttl is within "     \
    "the role's maximum session duration (1h if the source is itself a role)"
#define UNTRUSTED                                                                                            \
    "it does not accept the identity token; check the IAM identity provider's issuer and audience, and "     \
    "that the keys are published"

static const struct remedy remedies[] = {
    {"AccessDenied",
     "the source may not assume the role; check role_arn, external_id and the role's trust "
     "policy, which must also allow sts:TagSession and sts:SetSourceIdentity if those are used"},
    {"ExpiredToken",
     "the source's login has expired; log in again outside the sandbox, as with `aws sso login`"},
    {"ExpiredTokenException",
     "the source's identity token has expired; renew it, or check this machine's clock"},
    {"InvalidClientTokenId", "it does not know the source's access key; check source, or make a new key"},
    {"SignatureDoesNotMatch", "the source's secret key is wrong; check source and region"},
    {"PackedPolicyTooLarge",
     "the session policy and tags are too large; shorten them, or move statements into "
     "a managed policy under policy_arns"},
    {"MalformedPolicyDocument", "session_policy is not a valid IAM policy; correct it"},
    {"ValidationError", BAD_REQUEST},
    {"InvalidParameterValue", BAD_REQUEST},
    {"InvalidIdentityToken", UNTRUSTED},
    {"IDPRejectedClaim", UNTRUSTED},
    {"RegionDisabledException", "STS is turned off in this region; turn it on, or set another region"},
    {NULL, "check role_arn, region and endpoint"},
};

static const struct issuer sts = {"STS", aws_error_code, .parse = xml_leaves, .passing = aws_passing_codes,
                                  .remedies = remedies};

static bool uses_web_identity(const struct provider *provider)
{
    return text_after(json_text_at(provider->settings, "source"), "web-identity:");
}

static int send_form(struct provider *provider, const struct buf *form, struct http_reply *reply,
                     struct error *error)
{
    const char *region = json_text_at(provider->settings, "region");
    AUTO_FREE char *usual = aws_url("sts", region);
    json_auto_t *keys = NULL;
    if (form->full)
        return fail(error, "the request to STS is too large; shorten the tags");
    if (!uses_web_identity(provider)) {
        keys = aws_keys_read(json_text_at(provider->settings, "source"), error);
        if (!keys)
            return provider_blame(provider, "source", error);
    }
    struct aws_call call = {
        .issuer = &sts,
        .url = json_text_or(provider->settings, "endpoint", usual),
        .service = "sts",
        .region = region,
        .keys = keys,
        .body = buf_text(form),
    };
    return aws_call(provider->network, &call, reply, error);
}

/* CloudTrail shows it with every call. The run comes first, so that only the user's name can be cut. */
static json_t *session_name(const struct mint_request *request)
{
    char name[SESSION_NAME_MAX + 1];
    (void)snprintf(name, sizeof(name), "stint-%s-%s", request->run, request->user);
    for (char *c = name; *c; c++)
        if (!strchr(TEXT_ALNUM "_+=,.@-", *c))
            *c = '_';
    return json_string(name);
}

/* What is asked for, in the form in which it is also recorded. */
static json_t *session_terms(const struct provider *provider, const struct mint_request *request,
                             struct error *error)
{
    json_auto_t *terms =
        filled_in(provider->settings, (const char *const[]){"role_arn", "source_identity", "tags", NULL},
                  request, error);
    json_auto_t *limits = filled_in(
        request->loan, (const char *const[]){"session_policy", "policy_arns", NULL}, request, error);
    if (!terms || !limits)
        return NULL;
    json_object_update(terms, limits);
    json_object_set_new(terms, "session_name", session_name(request));
    return TAKE(terms);
}

static int add_limits(struct buf *form, const json_t *terms, struct error *error)
{
    AUTO_BUF struct buf policy = BUF(REQUEST_BODY_MAX);
    if (json_object_get(terms, "session_policy"))
        compact_json_add(&policy, json_object_get(terms, "session_policy"));
    form_add(form, "Policy", policy.data);
    size_t size = policy.len;
    size_t count = 0;
    JSON_EACH (arn, json_object_get(terms, "policy_arns")) {
        AUTO_FREE char *name = xasprintf("PolicyArns.member.%zu.arn", ++count);
        form_add(form, name, json_string_value(arn));
        size += json_string_length(arn);
    }
    if (policy.full || size > POLICY_MAX)
        return fail(
            error,
            "the session policy is too large: STS takes %d characters; shorten it, or move statements "
            "into a managed policy under policy_arns",
            POLICY_MAX);
    return 0;
}

static void add_tags(struct buf *form, json_t *tags)
{
    size_t count = 0;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (tags, key, value) {
        AUTO_FREE char *key_name = xasprintf("Tags.member.%zu.Key", ++count);
        AUTO_FREE char *value_name = xasprintf("Tags.member.%zu.Value", count);
        form_add(form, key_name, key);
        form_add(form, value_name, json_string_value(value));
    }
}

static int make_form(struct provider *provider, const struct mint_request *request, const json_t *terms,
                     struct buf *form, struct error *error)
{
    form_add(form, "Action", uses_web_identity(provider) ? "AssumeRoleWithWebIdentity" : "AssumeRole");
    form_add(form, "Version", VERSION);
    form_add(form, "RoleArn", json_text_at(terms, "role_arn"));
    form_add(form, "RoleSessionName", json_text_at(terms, "session_name"));
    buf_printf(form, "&DurationSeconds=%lld", (long long)json_number_at(request->loan, "ttl"));
    form_add(form, "ExternalId", json_text_at(provider->settings, "external_id"));
    form_add(form, "SourceIdentity", json_text_at(terms, "source_identity"));
    add_tags(form, json_object_get(terms, "tags"));
    AUTO_BUF struct buf identity = BUF(ISSUER_TOKEN_MAX);
    if (add_limits(form, terms, error) < 0 ||
        (uses_web_identity(provider) && web_identity_read(provider, request, &identity, error) < 0))
        return -1;
    form_add(form, "WebIdentityToken", identity.data);
    return 0;
}

int sts_assume_role(struct provider *provider, const struct mint_request *request, struct credential *session,
                    time_t *now, struct error *error)
{
    json_auto_t *terms = session_terms(provider, request, error);
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    AUTO_REPLY struct http_reply reply = {0};
    if (!terms || make_form(provider, request, terms, &form, error) < 0 ||
        send_form(provider, &form, &reply, error) < 0)
        return -1;

    const char *id = json_text_at(reply.json, "Credentials.AccessKeyId");
    const char *secret = json_text_at(reply.json, "Credentials.SecretAccessKey");
    const char *token = json_text_at(reply.json, "Credentials.SessionToken");
    if (issuer_accept(&sts, is_token(id) && is_token(secret) ? token : NULL,
                      seconds_until(&reply, json_text_at(reply.json, "Credentials.Expiration")),
                      json_number_at(request->loan, "ttl"), session, error) < 0)
        return -1;
    session->parts =
        json_pack("{ss ss ss}", "AccessKeyId", id, "SecretAccessKey", secret, "SessionToken", token);
    json_object_set_new(terms, "access_key_id", json_string(id));
    session->details = TAKE(terms);
    *now = http_server_time(&reply);
    return 0;
}

int sts_check(struct provider *provider, struct error *error)
{
    if (uses_web_identity(provider))
        return web_identity_check(provider, error);
    AUTO_BUF struct buf form = BUF(KIB);
    AUTO_REPLY struct http_reply reply = {0};
    buf_add_text(&form, "Action=GetCallerIdentity&Version=" VERSION);
    int r = send_form(provider, &form, &reply, error);
    /* MinIO and its like lack this call. That they answer is all that can be learnt without minting. */
    bool lacks_call = json_text_at(provider->settings, "endpoint") && reply.status == 400 &&
                      text_equal(aws_error_code(&reply), "InvalidParameterValue");
    return lacks_call ? 0 : r;
}
