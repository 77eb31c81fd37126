/* Whether the rules let a connection out, which way it goes, and which addresses it may end at. No I/O. */
#pragma once

#include "broker/gateway/refusal.h"

#define RULE_HOST_PORTS "sandbox.host_ports"

enum route_kind {
    ROUTE_DIRECT,
    ROUTE_HOST_PORT, /* To the loopback outside. */
    ROUTE_REDIRECT,  /* By connect_to. */
    ROUTE_PROXY,
};

struct route {
    struct endpoint target;
    const char *rule;
    enum route_kind kind;
    struct endpoint hop; /* What is dialled. */
    const char *proxy;   /* For ROUTE_PROXY, the URL, which is a secret. */
};

/* Fills in the route, or says why there is none. */
enum denial route_find(const json_t *network, const struct endpoint *target, struct route *route);
/* Judges one address of the route's hop. */
enum denial route_judge_address(const struct route *route, const struct in6_addr *address);
/* Whether a name is allowed at some port. */
enum denial route_judge_name(const json_t *network, const struct endpoint *name);
