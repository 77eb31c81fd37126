#include "common/policy/who.h"

#include "common/policy/service.h"
#include "common/text.h"

#include <stdio.h>
#include <string.h>

#define DEPTH_MOST 8

/* Recursion here follows a rule's nested maps, of DEPTH_MOST levels at most. NOLINTBEGIN(misc-no-recursion)
 */

static json_t *to_pattern(const char *text, UNUSED const struct reader *reader)
{
    return text[0] ? json_string(text) : NULL;
}

static const struct type type_pattern = {"a value, where * stands for any text", .convert = to_pattern};

static json_t *read_patterns(struct reader *reader, const struct node *node)
{
    json_auto_t *patterns = schema_read(reader, node, LIST_OF(&type_pattern));
    if (patterns && json_array_size(patterns) == 0)
        return schema_fail(reader, node, NULL,
                           "is empty, and so fits nobody; write a value, or a list of them");
    return TAKE(patterns);
}

static bool is_too_deep(const struct node *node, int room)
{
    for (const struct node *at = node->kind == NODE_MAP ? node->first : NULL; at; at = at->next)
        if (room == 0 || is_too_deep(at, room - 1))
            return true;
    return false;
}

static json_t *read_claims(struct reader *reader, const struct node *node);

static json_t *read_claim(struct reader *reader, const struct node *node)
{
    return node->kind == NODE_MAP ? read_claims(reader, node) : read_patterns(reader, node);
}

static json_t *read_claims(struct reader *reader, const struct node *node)
{
    static const struct type claim = {.read = read_claim};
    static const struct type map = {.key = &type_text, .item = &claim};
    if (is_too_deep(node, DEPTH_MOST))
        return schema_fail(reader, node, NULL, "is nested too deeply; keep to %d levels", DEPTH_MOST);
    json_auto_t *claims = schema_read(reader, node, &map);
    if (claims && json_object_size(claims) == 0)
        return schema_fail(reader, node, NULL,
                           "is empty, and so would fit anybody; name a claim, or remove it");
    return TAKE(claims);
}

static json_t *to_issuer(const char *text, const struct reader *reader)
{
    return text_equal(text, WHO_CERTIFICATE) ? json_string(text) : type_issuer_url.convert(text, reader);
}

static const struct field rule_fields[] = {
    {.name = "issuer",
     &(const struct type){"a URL from service.issuers, or the word " WHO_CERTIFICATE, .convert = to_issuer},
     .required = true},
    {.name = "subject", &(const struct type){.read = read_patterns, .item = &type_pattern}},
    {.name = "claims", &(const struct type){.read = read_claims}},
    {0},
};

static json_t *read_rule(struct reader *reader, const struct node *node)
{
    json_auto_t *rule = schema_read(reader, node, &(const struct type){.fields = rule_fields});
    if (!rule)
        return NULL;
    /* Anybody can get a token from GitHub Actions, with any audience. */
    if (!json_object_get(rule, "subject") && !json_object_get(rule, "claims"))
        return schema_fail(reader, node, NULL,
                           "would fit everybody who can get a token from this issuer; add subject or claims, "
                           "or write subject: \"*\" if that is meant");
    json_object_set_new(rule, "place", schema_place(reader, node, "issuer"));
    return TAKE(rule);
}

const struct type type_who = {.item = &(const struct type){.read = read_rule, .fields = rule_fields}};

/* One part of a pattern against one part of a value. Only the last "*" is ever tried again. */
static bool part_matches(const char *pattern, const char *pattern_end, const char *text, const char *text_end)
{
    const char *after_star = NULL;
    const char *resume = NULL;
    while (text < text_end) {
        if (pattern < pattern_end && *pattern == '*') {
            after_star = ++pattern;
            resume = text;
        } else if (pattern < pattern_end && *pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++resume;
        } else {
            return false;
        }
    }
    while (pattern < pattern_end && *pattern == '*')
        pattern++;
    return pattern == pattern_end;
}

/* Subjects are fields joined by ":", so "*" stays within one, unless it ends the pattern. */
static bool pattern_matches(const char *pattern, const char *text)
{
    for (;;) {
        const char *pattern_end = strchrnul(pattern, ':');
        const char *text_end = strchrnul(text, ':');
        if (!part_matches(pattern, pattern_end, text, text_end))
            return false;
        if (!*pattern_end)
            return !*text_end || text_ends_with(pattern, "*");
        if (!*text_end)
            return false;
        pattern = pattern_end + 1;
        text = text_end + 1;
    }
}

static bool scalar_fits(const json_t *patterns, const json_t *value)
{
    char number[32];
    const char *text = json_string_value(value);
    if (json_is_boolean(value))
        text = json_is_true(value) ? "true" : "false";
    if (json_is_integer(value) && snprintf(number, sizeof(number), "%lld", json_integer_value(value)) > 0)
        text = number;
    JSON_EACH (pattern, text ? (json_t *)patterns : NULL)
        if (pattern_matches(json_string_value(pattern), text))
            return true;
    return false;
}

static const char *first_misfit(const json_t *wanted, const json_t *claims);

static bool item_fits(const json_t *wanted, const json_t *value)
{
    return json_is_object(wanted) ? !first_misfit(wanted, value) : scalar_fits(wanted, value);
}

static bool claim_fits(const json_t *wanted, const json_t *value)
{
    JSON_EACH (item, (json_t *)value)
        if (item_fits(wanted, item))
            return true;
    return item_fits(wanted, value);
}

static const char *first_misfit(const json_t *wanted, const json_t *claims)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)wanted, name, value)
        if (!claim_fits(value, json_object_get(claims, name)))
            return name;
    return NULL;
}

/* NOLINTEND(misc-no-recursion) */

static bool misfit(struct buf *why, const char *part, const char *claim, const char *verb)
{
    if (why)
        buf_printf(why, "%s%s%s %s", why->len ? "; " : "", part, claim, verb);
    return false;
}

static bool rule_matches(const json_t *rule, const json_t *claims, struct buf *why)
{
    const json_t *subject = json_object_get(rule, "subject");
    if (!text_equal(json_text_at(rule, "issuer"), json_text_at(claims, "iss")))
        return misfit(why, "the issuer", "", "is another");
    if (subject && !scalar_fits(subject, json_object_get(claims, "sub")))
        return misfit(why, "the subject", "", "does not match");
    const char *name = first_misfit(json_object_get(rule, "claims"), claims);
    return !name ||
           misfit(why, "the claim ", name, json_object_get(claims, name) ? "does not match" : "is missing");
}

bool who_matches(const json_t *who, const json_t *claims, struct buf *why)
{
    JSON_EACH (rule, (json_t *)who)
        if (rule_matches(rule, claims, why))
            return true;
    return false;
}
