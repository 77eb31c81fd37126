#include "common/policy/ceiling.h"

#include "common/endpoint.h"

const char *ceiling_against(const json_t *policy, const char *key, ceiling_test *admits, const json_t *value)
{
    JSON_EACH (ceiling, json_object_get(policy, "ceilings")) {
        const json_t *limit = json_object_get(ceiling, key);
        if (limit && !admits(limit, value))
            return json_text_or(ceiling, "file", "a ceiling");
    }
    return NULL;
}

static bool covers_host(const json_t *limit, const json_t *value)
{
    struct endpoint inner;
    struct endpoint outer;
    if (endpoint_pattern_parse(json_string_value(value), &inner) < 0)
        return false;
    JSON_EACH (pattern, (json_t *)limit)
        if (endpoint_pattern_parse(json_string_value(pattern), &outer) == 0 &&
            endpoint_pattern_covers(&outer, &inner))
            return true;
    return false;
}

const char *ceiling_against_host(const json_t *policy, const char *pattern)
{
    json_auto_t *value = json_bytes(pattern);
    return ceiling_against(policy, "hosts", covers_host, value);
}

bool ceiling_lists(const json_t *limit, const json_t *value)
{
    JSON_EACH (item, (json_t *)limit)
        if (json_equal(item, value))
            return true;
    return false;
}
