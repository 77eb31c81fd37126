/* Where a request is going. It is read once, and what is sent on is written from the result. */
#pragma once

#include "broker/gateway/http_head.h"
#include "broker/gateway/refusal.h"

/* Each leaves the request with a path as its target, and a Host that names the endpoint. */

/* For a request to the proxy, which has an http:// URL. */
int target_from_url(struct http_head *request, struct endpoint *target, struct refusal *refusal);
/* For a request on a stream to `target`, which may name no other. `implied_port` is that of the scheme. */
int target_confirm(struct http_head *request, const struct endpoint *target, uint16_t implied_port,
                   struct refusal *refusal);
