#include "broker/service/routes.h"

#include "broker/service/identify.h"
#include "common/policy/policy.h"
#include "common/policy/who.h"
#include "common/text.h"

#include <arpa/inet.h>
#include <string.h>

static const struct service_route *const tables[] = {
    status_routes,
    token_routes,
    admin_routes,
    octo_routes,
};

static bool serves_path(const struct service_route *route, const struct request *request)
{
    const char *rest = text_after(request->head.target, route->path);
    const json_t *needed = route->needs ? policy_get(request->policy, "service", route->needs) : json_true();
    return rest && (rest[0] == '\0' || rest[0] == '?') && needed && !json_is_false(needed);
}

/* If only the method is wrong, this sets request->allow. */
static const struct service_route *find(struct request *request)
{
    const struct service_route *other = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        for (const struct service_route *route = tables[i]; route->path; route++) {
            if (!serves_path(route, request))
                continue;
            if (route->method == request->head.method)
                return route;
            other = route;
        }
    }
    request->allow = other ? http_method_str(other->method) : NULL;
    return NULL;
}

/* For records and counts, never for access. The last entry is the one that the proxy itself added. */
static void note_forwarded_peer(struct request *request)
{
    const char *list = "";
    for (size_t i = 0; i < request->head.count; i++)
        if (strcasecmp(request->head.fields[i].name, "X-Forwarded-For") == 0)
            list = request->head.fields[i].value;
    const char *last = strrchr(list, ',') ? strrchr(list, ',') + 1 : list;
    last += strspn(last, " ");
    struct in6_addr address;
    if (inet_pton(strchr(last, ':') ? AF_INET6 : AF_INET, last, &address) == 1)
        (void)text_copy(request->peer, sizeof(request->peer), last, strlen(last));
}

static void on_identified(struct request *request, enum identify_outcome outcome, const char *reason)
{
    AUTO_BUF struct buf why = BUF(KIB);
    if (outcome != IDENTIFIED)
        request_refuse(request, outcome == IDENTIFY_REFUSED ? REBUFF_UNIDENTIFIED : REBUFF_UNAVAILABLE, "%s",
                       reason);
    else if (request->route->access == ROUTE_OPERATOR &&
             !who_matches(policy_get(request->policy, "service", "operators"), request->caller->claims, &why))
        request_refuse(request, REBUFF_FORBIDDEN, "service.operators does not name the caller: %s",
                       why.len > 0 ? why.data : "it is empty");
    else
        request->route->handle(request);
}

void routes_dispatch(struct request *request, const char *body, size_t len)
{
    request->route = find(request);
    if (!request->route) {
        if (request->allow)
            request_reject(request, HTTP_STATUS_METHOD_NOT_ALLOWED, "this route takes another method");
        else
            request_rebuff(request, REBUFF_NOT_FOUND);
        return;
    }
    if (json_is_true(policy_get(request->policy, "service", "behind_proxy")))
        note_forwarded_peer(request);
    if (request_read_parameters(request, body, len) < 0)
        return;
    if (request->route->access == ROUTE_OPEN)
        request->route->handle(request);
    else if (http_head_get(&request->head, "Authorization") && !request_bearer(request))
        request_refuse(request, REBUFF_UNIDENTIFIED, "the request's Authorization is not one bearer token");
    else
        identify(request, request_bearer(request), AUDIENCE_OURS, on_identified);
}
