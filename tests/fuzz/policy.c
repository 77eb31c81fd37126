/* Policies: stint's own, their ceilings, and octo-sts's. */
#include "common/policy/policy.h"

#include "broker/service/octo/pattern.h"
#include "broker/service/octo/trust.h"
#include "common/policy/ceiling.h"
#include "common/policy/kind.h"
#include "common/policy/loans.h"
#include "common/policy/lower.h"
#include "common/policy/sections.h"
#include "scrubber/plan/plan.h"
#include "tests/fuzz/fuzz.h"

static int add_layer(json_t *policy, const struct piece *piece, const struct type *type, const char *file)
{
    AUTO_BUF struct buf content = piece_copy(piece);
    struct error error = {""};
    json_auto_t *layer = policy_parse(file, &content, type, policy, &error);
    REQUIRE(layer || error.text[0]);
    if (!layer)
        return -1;
    policy_add(policy, layer, file);
    return 0;
}

bool fuzz_policy(const struct piece *in, UNUSED size_t count)
{
    json_auto_t *policy = json_object();
    if (add_layer(policy, in, &type_site_policy, POLICY_SITE_FILE) < 0)
        return false;
    json_auto_t *repos = json_pack("[ss]", "github.com/acme/api", "gitlab.com/acme/backend/api");
    json_auto_t *loans = loans_for(policy, repos);
    loans_add_readers(loans);
    JSON_EACH (loan, loans)
        free(loan_describe(policy, loan));
    return true;
}

static void check_within(json_t *permissions, const json_t *limit)
{
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (permissions, name, level)
        REQUIRE(permission_rank(json_string_value(level)) <= permission_rank(json_text_at(limit, name)));
}

static void check_grant(const json_t *policy, const json_t *grant, const json_t *asked)
{
    json_t *permissions = json_object_get(grant, "permissions");
    check_within(permissions, json_object_get(asked, "permissions"));
    REQUIRE(json_number_at(grant, "ttl") <= json_number_at(asked, "ttl"));
    if (json_text_at(grant, "barred"))
        return;
    /* To a forge, no permissions means all of them. */
    REQUIRE(!permissions || json_object_size(permissions) > 0);
    bool expires = provider_kind_of(policy_get(policy, "providers", json_text_at(grant, "provider"))) !=
                   provider_kind_named("static");
    JSON_EACH (ceiling, json_object_get(policy, "ceilings")) {
        const json_t *most = json_object_get(ceiling, "permissions");
        json_auto_t *lowered = permissions_lower(json_object_get(asked, "permissions"), most);
        check_within(lowered, most);
        check_within(lowered, json_object_get(asked, "permissions"));
        check_within(most ? permissions : NULL, most);
        if (expires && json_object_get(ceiling, "ttl"))
            REQUIRE(json_number_at(grant, "ttl") <= json_number_at(ceiling, "ttl"));
        if (json_object_get(ceiling, "deliver") && json_text_at(grant, "deliver"))
            REQUIRE(json_list_has(json_object_get(ceiling, "deliver"), json_text_at(grant, "deliver")));
    }
}

static void check_trimmed(const json_t *policy, const json_t *asked)
{
    json_t *grants = json_object_get(policy, "grants");
    for (size_t i = 0; i < json_array_size(grants); i++)
        check_grant(policy, json_array_get(grants, i), json_array_get(json_object_get(asked, "grants"), i));
    JSON_EACH (host, policy_get(policy, "network", "allow"))
        REQUIRE(ceiling_lists(policy_get(asked, "network", "allow"), host) &&
                !ceiling_against_host(policy, json_string_value(host)));
    JSON_EACH (ceiling, json_object_get(policy, "ceilings")) {
        REQUIRE(!json_object_get(ceiling, "hosts") ||
                !json_is_true(policy_get(policy, "network", "allow_any")));
        REQUIRE(!json_is_false(json_object_get(ceiling, "nested")) ||
                !json_is_true(policy_get(policy, "sandbox", "nested")));
    }
}

/* The site's policy, the user's and the workspace's. What is left is within what was asked and every ceiling.
 */
bool fuzz_ceiling(const struct piece *in, size_t count)
{
    json_auto_t *policy = json_object();
    if (add_layer(policy, &in[0], &type_site_policy, POLICY_SITE_FILE) < 0 ||
        add_layer(policy, &in[1], &type_user_policy, "/user/config.yaml") < 0 ||
        (count > 2 && add_layer(policy, &in[2], &type_workspace_policy, "/workspace/.stint.yaml") < 0))
        return false;
    json_auto_t *asked = json_deep_copy(policy);
    json_auto_t *notices = json_array();
    struct plan plan = {.policy = policy, .notices = notices};
    struct error error;
    if (plan_limits(&plan, &error) < 0)
        return false;
    check_trimmed(policy, asked);
    return true;
}

/* A trust policy or a list of issuers, and a token's claims. */
bool fuzz_trust(const struct piece *in, UNUSED size_t count)
{
    struct error error;
    json_auto_t *claims = json_parse_object(in[1].bytes, in[1].len);
    json_auto_t *list = issuer_list_parse("issuers.yaml", in->text, &error);
    if (list)
        return issuer_list_has(list, json_text_or(claims, "iss", ""));
    json_auto_t *policy = trust_policy_parse("a.sts.yaml", in->text, true, &error);
    if (!policy || trust_policy_match(policy, claims, "sts.example.com", &error) < 0)
        return false;
    const char *issuer = json_text_or(policy, "issuer", "");
    REQUIRE(!issuer[0] || text_equal(issuer, json_text_at(claims, "iss")));
    return true;
}

/* A pattern and a text. */
bool fuzz_pattern(const struct piece *in, UNUSED size_t count)
{
    struct error error;
    bool valid = pattern_check(in[0].text, &error) == 0;
    bool matches = pattern_matches(in[0].text, in[1].text);
    REQUIRE(valid || !matches);
    if (valid && text_made_of(in[0].text, TEXT_ALNUM ":/-_"))
        REQUIRE(matches == text_equal(in[0].text, in[1].text));
    return matches;
}
