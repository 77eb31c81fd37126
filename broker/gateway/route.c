#include "broker/gateway/route.h"

#include "broker/gateway/conn.h"
#include "common/address.h"
#include "common/network.h"
#include "common/text.h"

static enum denial why_not_allowed(const struct endpoint *target)
{
    if (target->is_address && address_classify(&target->address, target->port) == ADDRESS_UNUSABLE)
        return DENIAL_UNUSABLE;
    return network_is_localhost(target) ? DENIAL_LOOPBACK : DENIAL_UNLISTED;
}

static enum denial find_hop(const json_t *network, struct route *route)
{
    const char *login = NULL;
    size_t login_len = 0;
    if (network_redirect(network, &route->target, &route->hop)) {
        route->kind = ROUTE_REDIRECT;
    } else if ((route->proxy = network_proxy_for(network, &route->target))) {
        route->kind = ROUTE_PROXY;
        if (network_parse_proxy(route->proxy, &route->hop, &login, &login_len) < 0)
            return DENIAL_UNUSABLE;
    }
    return endpoint_is_metadata(&route->hop) ? DENIAL_METADATA : DENIAL_NONE;
}

enum denial route_find(const json_t *network, const struct endpoint *target, struct route *route)
{
    *route = (struct route){.target = *target, .kind = ROUTE_DIRECT, .hop = *target};
    if (endpoint_is_metadata(target))
        return DENIAL_METADATA;
    if (network_is_host_port(network, target)) {
        route->kind = ROUTE_HOST_PORT;
        route->rule = RULE_HOST_PORTS;
        return route_judge_address(route, &loopback_v4);
    }
    route->rule = network_allowed_by(network, target);
    return route->rule ? find_hop(network, route) : why_not_allowed(target);
}

enum denial route_judge_address(const struct route *route, const struct in6_addr *address)
{
    /* Whoever controls a name's DNS chooses its address. The other kinds of hop were written by the user. */
    bool chosen_by_dns = route->kind == ROUTE_DIRECT && !route->target.is_address;
    switch (address_classify(address, route->hop.port)) {
    case ADDRESS_PUBLIC:
        return DENIAL_NONE;
    case ADDRESS_PRIVATE:
        return chosen_by_dns && text_equal(route->rule, NETWORK_RULE_ANY) ? DENIAL_NOT_PUBLIC : DENIAL_NONE;
    case ADDRESS_LOOPBACK:
        return chosen_by_dns ? DENIAL_LOOPBACK : DENIAL_NONE;
    case ADDRESS_METADATA:
        return DENIAL_METADATA;
    case ADDRESS_UNUSABLE:
        break;
    }
    return DENIAL_UNUSABLE;
}

enum denial route_judge_name(const json_t *network, const struct endpoint *name)
{
    if (endpoint_is_metadata(name))
        return DENIAL_METADATA;
    return network_allows_name(network, name) ? DENIAL_NONE : DENIAL_UNLISTED;
}
