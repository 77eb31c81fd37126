/* The policy keys of `type: github-app`. */
#include "common/pem.h"
#include "common/policy/kind.h"
#include "common/policy/lending.h"
#include "common/policy/loans.h"
#include "common/repo.h"
#include "common/secret_ref.h"
#include "common/text.h"

#include <string.h>

#define TTL_MAX 3600

static json_t *to_app_id(const char *text, UNUSED const struct reader *reader)
{
    uint64_t id = 0;
    return text_to_number(text, INT64_MAX, &id) == 0 && id > 0 ? json_integer((json_int_t)id) : NULL;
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

static int finish_settings(struct reader *reader, const struct node *node, json_t *settings)
{
    if (!json_object_get(settings, "app_id") == !json_object_get(settings, "client_id"))
        return schema_reject(reader, node, "app_id", "write exactly one of app_id and client_id");

    if (!json_text_at(settings, "host"))
        json_object_set_new(settings, "host", json_string(REPO_DEFAULT_HOST));
    if (!json_text_at(settings, "api_url"))
        json_object_set_new(settings, "api_url", github_api_url(json_text_at(settings, "host")));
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

static int check_key(const struct buf *secret, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    return pem_tidy_rsa_key(secret, &pem, error);
}

const struct provider_kind github_app_kind = {
    .type = "github-app",
    .forge = true,
    .settings = settings_fields,
    .grant_fields = forge_grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
    .check_secret = check_key,
};
