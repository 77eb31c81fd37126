/*
 * A run's network rules, and the one decision made from them. The launcher builds them as JSON:
 *
 *   allow       [{"pattern": "*.example.org", "rule": "network.allow"}, ...]
 *               An entry with "read_only": true passes only reads, and POST to the paths in "also_post".
 *   allow_any   true: also any public address on ports 443 and 80
 *   connect_to  {"forge.test:443": "127.0.0.1:8443"}, both sides as endpoint_format(..., 0) writes them
 *   proxy       {"http": URL, "https": URL}: the upstream proxy for port 80, and for all others.
 *               Each is optional, reads http://[USER:PASSWORD@]HOST[:PORT], and is a secret.
 *   no_proxy    hosts reached directly, as in NO_PROXY
 *   ca_file     the path of further trusted roots
 *   host_ports  [5432, ...]: ports of the host's loopback that appear on the sandbox's
 *   sites       {"HOST:PORT": SITE}: where the gateway adds credentials. A SITE is one of
 *                 {forge: HOST, dialect, api_host: "HOST:PORT", rest: PATH, graphql?: PATH}
 *                 {secrets: [{provider, header, prefix?, methods, headers?}, ...]}
 *   roots       the files of the roots that the gateway trusts, if it judges any host
 *   authority   the id of the CA that the sandbox trusts for those hosts: see common/authority.h
 */
#pragma once

#include "common/endpoint.h"
#include "common/json.h"

#define NETWORK_RULE_ANY "network.allow_any"
/* An entry of "allow" with this rule allows only what a person has said yes to. */
#define NETWORK_RULE_ASK "network.ask"

/* The name of the rule that allows `target`, or NULL. None allows a metadata or unusable address. */
const char *network_allowed_by(const json_t *network, const struct endpoint *target);

/* Whether a connection needs a yes: network.ask covers it, and the user has not allowed it more narrowly. */
bool network_asks(const json_t *network, const struct endpoint *target);

/* Whether some rule allows this name at some port. */
bool network_allows_name(const json_t *network, const struct endpoint *name);

/* Whether `target` is the sandbox's loopback, by one of the three names that host_ports apply to. */
bool network_is_localhost(const struct endpoint *target);
/* Whether it is also at a port that host_ports lists. */
bool network_is_host_port(const json_t *network, const struct endpoint *target);

/* The entry of "sites" for `target`, or NULL. */
json_t *network_site(const json_t *network, const struct endpoint *target);

/* Whether the gateway reads the requests to an allowed target. If that is no site, only reads pass. */
bool network_judges(const json_t *network, const struct endpoint *target);

/* Whether an "also_post" for `target` lists the path. A "*" crosses "/". */
bool network_allows_post(const json_t *network, const struct endpoint *target, const char *path);

/* Where connect_to sends `target`, if it does. */
bool network_redirect(const json_t *network, const struct endpoint *target, struct endpoint *instead);

/* The upstream proxy's URL for `target`, or NULL to connect directly, as redirects and loopback do. */
const char *network_proxy_for(const json_t *network, const struct endpoint *target);

/* The endpoint of a proxy's URL, and the length of its still percent-encoded USER:PASSWORD (maybe 0). */
int network_parse_proxy(const char *url, struct endpoint *proxy, const char **login, size_t *login_len);
