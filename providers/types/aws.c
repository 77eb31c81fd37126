/* `type: aws`: sessions of a role, and the logins to ECR and EKS that are made from them. */
#include "common/address.h"
#include "common/clock.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/template.h"
#include "common/source_ref.h"
#include "common/text.h"
#include "providers/aws_sts.h"
#include "providers/encode.h"
#include "providers/sigv4.h"

#include <string.h>

#define USERNAME "AWS"

/* "REGION.DOMAIN" of ACCOUNT.dkr.ecr.REGION.DOMAIN, or of its FIPS or dual-stack form. Else NULL. */
static const char *registry_place(const char *host)
{
    STRV_EACH (middle, KEYS(".dkr.ecr.", ".dkr.ecr-fips.", ".dkr-ecr.", ".dkr-ecr-fips.")) {
        const char *place = text_after(host + strspn(host, TEXT_DIGITS), middle);
        if (place)
            return place;
    }
    return NULL;
}

#ifdef PROVIDER_KEYS

#define TTL_LEAST 900
#define TTL_MOST 43200
#define POLICY_ARNS_MAX 10
#define TAGS_MAX 50
#define NAME_CHARACTERS TEXT_ALNUM "_+=,.@-"
#define TAG_CHARACTERS TEXT_ALNUM " _.:/=+-@"

static json_t *to_arn(const char *text, UNUSED const struct reader *reader)
{
    return text_after(text, "arn:") && template_is_valid(text, NAME_CHARACTERS ":/") ? json_string(text)
                                                                                     : NULL;
}

static json_t *to_region(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, TEXT_LOWER TEXT_DIGITS "-", 2, 32);
}

static json_t *to_source(const char *text, const struct reader *reader)
{
    AUTO_FREE char *source = aws_keys_ref_parse(text, reader->folder);
    if (!source)
        source = web_identity_ref_parse(text, reader->folder);
    return source ? json_string(source) : NULL;
}

/* Plain HTTP would show the new keys to the network, so it is for this machine alone. */
static json_t *to_endpoint(const char *text, const struct reader *reader)
{
    struct endpoint host;
    const char *path = NULL;
    if (endpoint_from_url(text, &host, &path) < 0 || (path[0] && !text_equal(path, "/")))
        return NULL;
    if (text_after(text, "http://") && host.is_address &&
        address_classify(&host.address, host.port) == ADDRESS_LOOPBACK)
        return json_sprintf("http://%s", endpoint_format(&host, PORT_HTTP).text);
    return type_https_url.convert(text, reader);
}

static json_t *to_external_id(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, NAME_CHARACTERS ":/", 2, 1224);
}

static json_t *to_source_identity(const char *text, UNUSED const struct reader *reader)
{
    bool has_slash = strstr(text, "${repo}");
    return template_is_valid(text, NAME_CHARACTERS) && !has_slash ? json_string(text) : NULL;
}

static json_t *to_tag(const char *text, UNUSED const struct reader *reader)
{
    return template_is_valid(text, TAG_CHARACTERS) ? json_string(text) : NULL;
}

static json_t *to_registry(const char *text, const struct reader *reader)
{
    static const char *const domains[] = {".amazonaws.com",
                                          ".amazonaws.com.cn",
                                          ".amazonaws.eu",
                                          ".on.aws",
                                          ".on.amazonwebservices.com.cn",
                                          ".c2s.ic.gov",
                                          ".cloud.adc-e.uk",
                                          ".csp.hci.ic.gov",
                                          ".sc2s.sgov.gov",
                                          NULL};
    const char *place = registry_place(text);
    bool ecr = place && text_in(strchr(place, '.'), domains);
    return ecr ? type_service_host.convert(text, reader) : NULL;
}

static const struct type type_arn = {"an ARN, such as arn:aws:iam::123456789012:role/agent-${name}",
                                     .convert = to_arn};
static const struct type type_tag = {"letters, digits, blanks, _.:/=+-@ and placeholders such as ${repo}",
                                     .convert = to_tag};

static const struct field settings_fields[] = {
    {.name = "role_arn", &type_arn, .required = true},
    {.name = "region",
     &(const struct type){"a region, such as eu-west-1", .convert = to_region},
     .required = true},
    {.name = "source",
     &(const struct type){
         "env, profile:NAME, command:PROGRAM ARGUMENTS, web-identity:REFERENCE or oidc:PROVIDER",
         .convert = to_source},
     .required = true},
    {.name = "endpoint",
     &(const struct type){"https://HOST[:PORT], or http:// with a loopback address", .convert = to_endpoint}},
    {.name = "external_id",
     &(const struct type){"2 to 1224 letters, digits and _+=,.@:/-", .convert = to_external_id}},
    {.name = "source_identity",
     &(const struct type){"letters, digits, _+=,.@- and placeholders without a slash, such as ${user}",
                          .convert = to_source_identity}},
    {.name = "tags", &(const struct type){.key = &type_tag, .item = &type_tag}},
    {0},
};

static const struct field grant_fields[] = {
    {.name = "session_policy", &type_document},
    {.name = "policy_arns", LIST_OF(&type_arn)},
    {.name = "hosts", LIST_OF(&type_service_host)},
    {.name = "registries",
     LIST_OF((&(const struct type){"ACCOUNT.dkr.ecr.REGION.amazonaws.com", .convert = to_registry}))},
    {.name = "clusters", &type_clusters},
    {0},
};

static int finish_settings(struct reader *reader, const struct node *node, json_t *settings)
{
    static const char *const signed_only[] = {"external_id", "source_identity", "tags", NULL};
    STRV_EACH (key, signed_only)
        if (json_object_get(settings, key) && text_after(json_text_at(settings, "source"), "web-identity:"))
            return schema_reject(
                reader, node, key,
                "STS does not take this with a web identity; remove it, or use another source");
    if (json_object_size(json_object_get(settings, "tags")) > TAGS_MAX)
        return schema_reject(reader, node, "tags", "STS takes %d at most; remove some", TAGS_MAX);
    cloud_note_source(reader, node, settings, "source");
    return 0;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    if (json_number_at(grant, "ttl") < TTL_LEAST || json_number_at(grant, "ttl") > TTL_MOST)
        return schema_reject(reader, node, "ttl",
                             "cannot be kept, since STS issues for 15m to 12h and cannot revoke; write a "
                             "duration in that range");
    if (cloud_refuse_empty(reader, node, grant, "session_policy") < 0 ||
        cloud_refuse_empty(reader, node, grant, "policy_arns") < 0)
        return -1;
    if (json_is_array(json_object_get(grant, "session_policy")))
        return schema_reject(reader, node, "session_policy",
                             "is a list; write a map with Version and Statement");
    if (json_array_size(json_object_get(grant, "policy_arns")) > POLICY_ARNS_MAX)
        return schema_reject(reader, node, "policy_arns", "STS takes %d at most; remove some",
                             POLICY_ARNS_MAX);

    JSON_EACH (host, json_object_get(grant, "registries"))
        json_array_append_new(json_list_made(grant, "variants"),
                              json_sprintf(VARIANT_REGISTRY "%s", json_string_value(host)));
    const char *name = NULL;
    json_t *cluster = NULL;
    json_object_foreach (json_object_get(grant, "clusters"), name, cluster)
        json_array_append_new(json_list_made(grant, "variants"), json_sprintf(VARIANT_CLUSTER "%s", name));
    if (json_array_size(json_object_get(grant, "registries")) > 0)
        json_object_set_new(grant, "lasts", json_integer(ECR_LIFE_S));
    cloud_list_hosts(grant);
    return 0;
}

static char *describe(const json_t *settings, const json_t *loan)
{
    AUTO_FREE char *arn = template_show(json_text_at(settings, "role_arn"), json_text_or(loan, "repo", ""));
    bool narrowed = json_object_get(loan, "session_policy") || json_object_get(loan, "policy_arns");
    return xasprintf("AWS %s from %s (%s; %s%s, cannot be revoked)", strrchr(arn, ':') + 1,
                     json_text_at(loan, "provider"), narrowed ? "within a session policy" : "the whole role",
                     duration_format(json_number_at(loan, "ttl")).text,
                     json_object_get(loan, "lasts") ? ", ECR logins 12h" : "");
}

static const struct served served = {
    .settings = KEYS("region"),
    .grant = KEYS("hosts", "registries", "clusters"),
    .what = "an AWS session",
    .username = USERNAME,
};

const struct provider_kind aws_kind = {
    .type = "aws",
    .clients = "aws",
    .served = &served,
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .logins = (const char *const[]){"~/.aws", "$AWS_SHARED_CREDENTIALS_FILE", "$AWS_CONFIG_FILE", NULL},
};

#else /* The calls. */

#define EKS_LIFE_S 900 /* Whatever the URL says. */
#define EKS_URL_LIFE_S 60

static const struct remedy ecr_remedies[] = {
    {"AccessDeniedException", "allow ecr:GetAuthorizationToken in the role and in the session policy"},
    {NULL, "check the registry's name in the grant"},
};

static const struct issuer ecr = {"ECR", aws_error_code, .passing = aws_passing_codes,
                                  .remedies = ecr_remedies};

static int log_in_to_registry(const struct provider *provider, const char *host,
                              const struct credential *session, struct credential *login, struct error *error)
{
    const char *place = registry_place(host);
    AUTO_FREE char *region = xstrndup(place, strcspn(place, "."));
    AUTO_FREE char *url = aws_url(strstr(host, "ecr-fips.") ? "api.ecr-fips" : "api.ecr", region);
    struct aws_call call = {
        .issuer = &ecr,
        .url = url,
        .service = "ecr",
        .region = region,
        .keys = session->parts,
        .target = "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
        .body = "{}",
    };
    AUTO_REPLY struct http_reply reply = {0};
    if (aws_call(provider->network, &call, &reply, error) < 0)
        return -1;

    const json_t *data = json_array_get(json_object_get(reply.json, "authorizationData"), 0);
    AUTO_BUF struct buf pair = BUF(ISSUER_TOKEN_MAX);
    (void)base64_decode(json_text_or(data, "authorizationToken", ""), &pair);
    double end = json_number_value(json_object_get(data, "expiresAt"));
    int64_t lifetime = end > 0 && end < UINT32_MAX ? (int64_t)end - http_server_time(&reply) : 0;
    login->username = USERNAME;
    return issuer_accept(&ecr, text_after(buf_text(&pair), "AWS:"), lifetime, ECR_LIFE_S, login, error);
}

/* EKS learns who is calling by sending this signed URL to STS itself. */
static int log_in_to_cluster(const struct provider *provider, const char *name,
                             const struct credential *session, time_t now, struct credential *login,
                             struct error *error)
{
    const char *region = json_text_at(provider->settings, "region");
    AUTO_FREE char *sts = aws_url("sts", region);
    json_auto_t *headers = json_pack("{ss ss}", "host", text_after(sts, "https://"), "x-k8s-aws-id", name);
    AUTO_BUF struct buf query = BUF(ISSUER_TOKEN_MAX);
    AUTO_BUF struct buf url = BUF(ISSUER_TOKEN_MAX);
    AUTO_BUF struct buf token = BUF(ISSUER_TOKEN_MAX);
    buf_add_text(&query, "Action=GetCallerIdentity&Version=2011-06-15");
    int r = sigv4_presign(&(struct sigv4_request){session->parts, region, "sts", now, "GET", headers, ""},
                          EKS_URL_LIFE_S, &query);
    buf_printf(&url, "%s/?%s", sts, buf_text(&query));
    buf_add_text(&token, "k8s-aws-v1.");
    base64url_add(&token, buf_text(&url), url.len);
    if (r < 0 || url.full || token.full)
        return fail(error, "the session is too large for an EKS token; shorten the session policy and tags");
    login->secret = token;
    token = BUF(0);
    login->lifetime_s = session->lifetime_s < EKS_LIFE_S ? session->lifetime_s : EKS_LIFE_S;
    return 0;
}

static int mint(struct provider *provider, const struct mint_request *request, struct credential *credential,
                struct error *error)
{
    time_t now = 0;
    if (!request->variant)
        return sts_assume_role(provider, request, credential, &now, error);

    CLEANUP(credential_clear) struct credential session = {0};
    if (sts_assume_role(provider, request, &session, &now, error) < 0)
        return -1;
    credential->details = json_incref(session.details);
    const char *registry = text_after(request->variant, VARIANT_REGISTRY);
    return registry ? log_in_to_registry(provider, registry, &session, credential, error)
                    : log_in_to_cluster(provider, text_after(request->variant, VARIANT_CLUSTER), &session,
                                        now, credential, error);
}

const struct provider_ops aws_ops = {
    .outlasts = true,
    .mint = mint,
    .check = sts_check,
};

#endif
