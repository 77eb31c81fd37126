/* `type: aws`: sessions of a role, and the logins to ECR and EKS that are made from them. */
#include "common/policy/cloud_kind.h"
#include "common/text.h"
#include "providers/aws_sts.h"
#include "providers/encode.h"
#include "providers/sigv4.h"

#include <string.h>

#define EKS_LIFE_S 900 /* Whatever the URL says. */
#define EKS_URL_LIFE_S 60

static const struct remedy ecr_remedies[] = {
    {"AccessDeniedException", "allow ecr:GetAuthorizationToken in the role and in the session policy"},
    {NULL, "check the registry's name in the grant"},
};

static const struct issuer ecr = {"ECR", aws_error_code, NULL, aws_passing_codes, ecr_remedies};

static int log_in_to_registry(const struct provider *provider, const char *host,
                              const struct credential *session, struct credential *login, struct error *error)
{
    const char *rest = text_after(host + strspn(host, TEXT_DIGITS), ".dkr.ecr.");
    AUTO_FREE char *region = xstrndup(rest, strcspn(rest, "."));
    AUTO_FREE char *url = aws_url("api.ecr", region);
    struct aws_call call = {&ecr,
                            url,
                            "ecr",
                            region,
                            session->parts,
                            "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
                            "{}"};
    AUTO_REPLY struct http_reply reply = {0};
    if (aws_call(provider->network, &call, &reply, error) < 0)
        return -1;

    const json_t *data = json_array_get(json_object_get(reply.json, "authorizationData"), 0);
    AUTO_BUF struct buf pair = BUF(ISSUER_TOKEN_MAX);
    (void)base64_decode(json_text_or(data, "authorizationToken", ""), &pair);
    double end = json_number_value(json_object_get(data, "expiresAt"));
    int64_t lifetime = end > 0 && end < UINT32_MAX ? (int64_t)end - http_server_time(&reply) : 0;
    login->username = "AWS";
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
    .type = "aws",
    .outlasts = true,
    .mint = mint,
    .check = sts_check,
};
