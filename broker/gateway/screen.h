/* What holds for every request to a judged host: a normal path, listed headers, and nobody else's credential.
 */
#pragma once

#include "broker/forge/url.h"
#include "broker/gateway/gateway.h"
#include "broker/gateway/http_head.h"

/* These give the name of the rule that refuses the request, with its words in `why`; or NULL. */

/* Parses the target, and writes it back in its normal form. A fetch gets git's own Content-Type. */
const char *screen_url(struct http_head *request, struct url *url, struct error *why);
/* For a request that goes on with no credential: it must be a read, or a POST that the network lists. */
const char *screen_read(const json_t *network, const struct endpoint *target, struct http_head *request,
                        const struct url *url, struct error *why);

/* Drops every field that is not listed here, or in `more`, which may be NULL. */
void screen_fields(struct http_head *request, const json_t *more);

/* Whether it is a GET or a HEAD with no body. */
bool request_is_read(const struct http_head *request);
/* The fields of a record that say which request it was. The query is left out, since it may hold secrets. */
json_t *request_describe(const struct endpoint *target, const struct http_head *request);
/* Records a refusal. Takes `more` fields, which may be NULL. */
void request_deny(struct gateway *gateway, const struct endpoint *target, const struct http_head *request,
                  json_t *more, const char *rule, const char *reason);
