/* The policy keys of `type: gitlab`. */
#include "common/policy/kind.h"
#include "common/policy/lending.h"
#include "common/policy/loans.h"
#include "common/text.h"

#define TTL_MAX 86400

static const struct field settings_fields[] = {
    {.name = "token", &type_secret, .required = true},
    {.name = "host", &type_host},
    {0},
};

static int finish_settings(UNUSED struct reader *reader, UNUSED const struct node *node, json_t *settings)
{
    json_object_update_missing_new(settings,
                                   json_pack("{ss ss}", "host", "gitlab.com", "env", "GITLAB_TOKEN"));
    return json_object_set_new(settings, "api_url",
                               json_sprintf("https://%s/api/v4", json_text_at(settings, "host")));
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

const struct provider_kind gitlab_kind = {
    .type = "gitlab",
    .forge = true,
    .settings = settings_fields,
    .grant_fields = forge_grant_fields,
    .finish_settings = finish_settings,
    .finish_grant = finish_grant,
    .describe = describe,
};
