/*
 * A run's network rules, and the one decision made from them. The launcher builds them as JSON:
 *
 *   allow       [{"pattern": "*.example.org", "rule": "network.allow"}, ...]
 *   allow_any   true: also any public address on ports 443 and 80
 *   connect_to  {"forge.test:443": "127.0.0.1:8443"}, both sides as endpoint_format(..., 0) writes them
 *   proxy       {"http": URL, "https": URL}: the upstream proxy for port 80, and for all others. Each is
 *               optional, reads http://[USER:PASSWORD@]HOST[:PORT], and is a secret.
 *   no_proxy    hosts reached directly, as in NO_PROXY
 *   ca_file     the path of further trusted roots
 *   host_ports  [5432, ...]: ports of the host's loopback that appear on the sandbox's
 */
#pragma once

#include "common/endpoint.h"
#include "common/json.h"

#define NETWORK_RULE_ANY "network.allow_any"

/* The name of the rule that allows `target`, or NULL. None allows a metadata or unusable address. */
const char *network_allowed_by(const json_t *network, const struct endpoint *target);

/* Whether some rule allows this name at some port. */
bool network_allows_name(const json_t *network, const struct endpoint *name);

/* Where connect_to sends `target`, if it does. */
bool network_redirect(const json_t *network, const struct endpoint *target, struct endpoint *instead);

/* The upstream proxy's URL for `target`, or NULL to connect directly, as redirects and loopback do. */
const char *network_proxy_for(const json_t *network, const struct endpoint *target);

/* The endpoint of a proxy's URL, and the length of its still percent-encoded USER:PASSWORD (maybe 0). */
int network_parse_proxy(const char *url, struct endpoint *proxy, const char **login, size_t *login_len);
