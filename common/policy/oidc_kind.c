/* The policy keys of `type: oidc`. */
#include "common/clock.h"
#include "common/pem.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/template.h"
#include "common/secret_ref.h"
#include "common/text.h"

#define TTL_MOST 3600

static json_t *to_audience(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, TEXT_ALNUM "-_.:/@", 1, 512);
}

static const struct field settings_fields[] = {
    {.name = "issuer", &type_https_url, .required = true},
    {.name = "key", &type_secret, .required = true},
    {.name = "subject", &type_template},
    {0},
};

static const struct field grant_fields[] = {
    {.name = "audience",
     &(const struct type){"the name of the service that takes the token", .convert = to_audience},
     .required = true},
    {.name = "token_file", &type_variable},
    {.name = "hosts", LIST_OF(&type_service_host)},
    {0},
};

static int finish_settings(UNUSED struct reader *reader, UNUSED const struct node *node,
                           UNUSED json_t *settings)
{
    return 0;
}

static int finish_grant(struct reader *reader, const struct node *node, json_t *grant)
{
    if (json_number_at(grant, "ttl") > TTL_MOST)
        return schema_reject(reader, node, "ttl",
                             "is too long for a token that cannot be revoked; write 1h or less, and longer "
                             "runs get new tokens");
    cloud_list_hosts(grant);
    return 0;
}

static char *describe(UNUSED const json_t *settings, const json_t *loan)
{
    return xasprintf("an identity token from %s (for %s; %s, cannot be revoked)",
                     json_text_at(loan, "provider"), json_text_at(loan, "audience"),
                     duration_format(json_number_at(loan, "ttl")).text);
}

static int check_key(const struct buf *secret, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    return pem_tidy_rsa_key(secret, &pem, error);
}

const struct provider_kind oidc_kind = {
    .type = "oidc",
    .settings = settings_fields,
    .grant_fields = grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .check_secret = check_key,
};
