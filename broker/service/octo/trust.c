#include "broker/service/octo/trust.h"

#include "broker/service/octo/pattern.h"
#include "common/job_identity.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/policy.h"
#include "common/text.h"

#include <string.h>

#define CLAIM_PATTERNS_MAX 32
#define REPOSITORIES_MAX 500
#define ISSUER_PATTERNS_MAX 16
#define AUDIENCES_MAX 16
#define SUBJECT_MAX 255
/* octo-sts refuses these before it looks at a policy, and a pattern such as .* may count on that. */
#define NOT_IN_SUBJECT " \"'`\\<>;&$(){}[]"
#define NOT_IN_AUDIENCE NOT_IN_SUBJECT "|@"

/* To octo-sts, a key with no value is one that is not there. */
static json_t *read_text(struct reader *reader, const struct node *node)
{
    return node->kind == NODE_EMPTY ? json_string("") : schema_read(reader, node, &type_text);
}

static json_t *read_pattern(struct reader *reader, const struct node *node)
{
    json_auto_t *text = read_text(reader, node);
    struct error cause;
    if (text && pattern_check(json_string_value(text), &cause) < 0)
        return schema_fail(reader, node, NULL, "is not a valid pattern (%s); correct it", cause.text);
    return TAKE(text);
}

static json_t *to_repository(const char *text, UNUSED const struct reader *reader)
{
    AUTO_FREE char *name = xstrdup(text);
    text_lower(name);
    return text_if_made_of(name, TEXT_ALNUM "-_.", 1, 100);
}

static const struct type type_optional_text = {.read = read_text};
static const struct type type_pattern = {.read = read_pattern};

static const struct field policy_fields[] = {
    {.name = "issuer", &type_optional_text},
    {.name = "issuer_pattern", &type_pattern},
    {.name = "subject", &type_optional_text},
    {.name = "subject_pattern", &type_pattern},
    {.name = "audience", &type_optional_text},
    {.name = "audience_pattern", &type_pattern},
    {.name = "claim_pattern", &(const struct type){.key = &type_text, .item = &type_pattern}},
    {.name = "permissions", &type_permissions},
    {0},
};

static const struct field organisation_fields[] = {
    {.name = "repositories",
     LIST_OF((&(const struct type){"a repository's name, without its owner", .convert = to_repository}))},
    {0},
};

/* policy[KEY] or policy[KEY_pattern], unless it is missing or empty. */
static const char *term(const json_t *policy, const char *key, const char *suffix)
{
    AUTO_FREE char *name = xasprintf("%s%s", key, suffix);
    const char *text = json_text_or(policy, name, "");
    return text[0] ? text : NULL;
}

static json_t *read_policy(struct reader *reader, const struct node *node, const struct field *more)
{
    static const char *const keys[] = {"issuer", "subject", "audience", NULL};
    json_auto_t *policy =
        schema_read_fields(reader, node, (const struct field *const[]){policy_fields, more, NULL});
    if (!policy)
        return NULL;
    STRV_EACH (key, keys) {
        int given = (term(policy, key, "") != NULL) + (term(policy, key, "_pattern") != NULL);
        if (given > 1 || (given == 0 && !text_equal(key, "audience")))
            return schema_fail(reader, node, key, "write one of %s and %s_pattern", key, key);
    }
    if (json_object_size(json_object_get(policy, "claim_pattern")) > CLAIM_PATTERNS_MAX)
        return schema_fail(reader, node, "claim_pattern", "has over %d claims; remove some",
                           CLAIM_PATTERNS_MAX);
    if (json_array_size(json_object_get(policy, "repositories")) > REPOSITORIES_MAX)
        return schema_fail(reader, node, "repositories", "GitHub takes %d at most; remove some",
                           REPOSITORIES_MAX);
    return TAKE(policy);
}

static json_t *read_repository_policy(struct reader *reader, const struct node *node)
{
    return read_policy(reader, node, NULL);
}

static json_t *read_organisation_policy(struct reader *reader, const struct node *node)
{
    return read_policy(reader, node, organisation_fields);
}

static json_t *parse(const char *file, const char *text,
                     json_t *(*read)(struct reader *reader, const struct node *node), struct error *error)
{
    AUTO_BUF struct buf content = BUF(strlen(text));
    buf_add_text(&content, text);
    return policy_parse(file, &content, &(const struct type){.read = read}, NULL, error);
}

json_t *trust_policy_parse(const char *file, const char *text, bool of_organisation, struct error *error)
{
    return parse(file, text, of_organisation ? read_organisation_policy : read_repository_policy, error);
}

static bool fits(const json_t *policy, const char *key, const char *value)
{
    const char *pattern = term(policy, key, "_pattern");
    if (value && text_equal(key, "audience") &&
        (strlen(value) > SUBJECT_MAX || strpbrk(value, NOT_IN_AUDIENCE)))
        return false;
    return value && (pattern ? pattern_matches(pattern, value) : text_equal(term(policy, key, ""), value));
}

static bool audience_fits(const json_t *policy, const json_t *claims, const char *domain)
{
    if (!term(policy, "audience", "") && !term(policy, "audience", "_pattern"))
        return claims_name_audience(claims, domain);
    json_t *audiences = json_object_get(claims, "aud");
    for (size_t i = 0; i < AUDIENCES_MAX; i++)
        if (fits(policy, "audience", json_string_value(json_array_get(audiences, i))))
            return true;
    return fits(policy, "audience", json_string_value(audiences));
}

/* NULL for lists, numbers and maps. */
static const char *claim_as_text(const json_t *claim)
{
    return json_is_boolean(claim) ? (json_is_true(claim) ? "true" : "false") : json_string_value(claim);
}

int trust_policy_match(const json_t *policy, const json_t *claims, const char *domain, struct error *error)
{
    const char *subject = json_text_or(claims, "sub", "");
    if (strlen(subject) > SUBJECT_MAX || strpbrk(subject, NOT_IN_SUBJECT))
        return fail(error, "the subject is longer than octo-sts allows, or has a character that it refuses");
    if (!fits(policy, "issuer", json_text_at(claims, "iss")))
        return fail(error, "the issuer does not match");
    if (!fits(policy, "subject", subject))
        return fail(error, "the subject does not match");
    if (!audience_fits(policy, claims, domain))
        return fail(error, "the audience does not match");
    const char *name = NULL;
    json_t *pattern = NULL;
    json_object_foreach (json_object_get(policy, "claim_pattern"), name, pattern) {
        const char *value = claim_as_text(json_object_get(claims, name));
        if (!value || !pattern_matches(json_string_value(pattern), value))
            return fail(error, "the claim %.100s %s", name,
                        value ? "does not match" : "is missing, or is not a text");
    }
    return 0;
}

static json_t *read_issuer_list(struct reader *reader, const struct node *node)
{
    static const char *const modes[] = {"enforce", "audit", NULL};
    static const struct type mode = {"enforce or audit", .choices = modes};
    static const struct type issuers = {.item = &type_text};
    static const struct type patterns = {.item = &type_pattern};
    static const struct field fields[] = {
        {.name = "mode", &mode}, {.name = "issuers", &issuers}, {.name = "issuer_patterns", &patterns}, {0}};
    json_auto_t *list = schema_read_fields(reader, node, (const struct field *const[]){fields, NULL});
    size_t count = json_array_size(json_object_get(list, "issuer_patterns"));
    if (list && count + json_array_size(json_object_get(list, "issuers")) == 0)
        return schema_fail(reader, node, "issuers", "is empty; list one, or remove the file");
    if (count > ISSUER_PATTERNS_MAX)
        return schema_fail(reader, node, "issuer_patterns", "has over %d; remove some", ISSUER_PATTERNS_MAX);
    return TAKE(list);
}

json_t *issuer_list_parse(const char *file, const char *text, struct error *error)
{
    return parse(file, text, read_issuer_list, error);
}

bool issuer_list_has(const json_t *list, const char *issuer)
{
    JSON_EACH (pattern, json_object_get(list, "issuer_patterns"))
        if (pattern_matches(json_string_value(pattern), issuer))
            return true;
    return json_list_has(json_object_get(list, "issuers"), issuer);
}
