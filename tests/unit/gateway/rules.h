/* Endpoints and network rules from text, for tests of decisions. */
#pragma once

#include "common/endpoint.h"
#include "common/json.h"
#include "tests/unit/unit.h"

#include <string.h>

static inline struct endpoint endpoint_of(const char *text)
{
    struct endpoint endpoint;
    ck_assert_msg(endpoint_parse(text, strlen(text), &endpoint) == 0, "%s does not parse", text);
    return endpoint;
}

/* JSON with single quotes, which reads better in C. */
static inline json_t *network_of(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *network = json_parse_object(copy, strlen(copy));
    ck_assert_msg(network, "%s does not parse", text);
    return network;
}
