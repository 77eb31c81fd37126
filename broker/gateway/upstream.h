/* What the gateway says to an upstream proxy. The login goes to the proxy and nowhere else. */
#pragma once

#include "broker/gateway/http_head.h"
#include "broker/gateway/route.h"

/* Adds the login in the route's proxy URL to a request. Returns whether there is one. */
bool upstream_add_login(const struct route *route, struct http_head *request);
void upstream_write_connect(const struct route *route, struct evbuffer *output);
/* Words the proxy's refusal from its status alone, because error pages can quote the request. */
void upstream_explain(const struct route *route, unsigned status, struct refusal *refusal);
