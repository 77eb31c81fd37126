/* The operators' routes, under /v1/admin/. */
#include "broker/service/routes.h"

#include "broker/service/store/store.h"

#include <string.h>

#define PREFIX "/v1/admin/"

static const char *action_of(const struct request *request)
{
    return request->route->path + strlen(PREFIX);
}

static void on_operated(void *data, const struct store_answer *answer)
{
    struct request *request = data;
    if (answer->outcome == STORE_DENIED) {
        request_record_refusal(request, json_pack("{ss ss ss}", "what", "operator", "action",
                                                  action_of(request), "reason", answer->reason));
        request_rebuff(request, REBUFF_FORBIDDEN);
    } else if (!request_answer_trouble(request, answer)) {
        request_reply_json(request, HTTP_STATUS_OK, json_incref(answer->result));
    }
}

/* An argument that is given twice becomes a list, which no action takes. */
static void operate(struct request *request)
{
    json_auto_t *arguments = request->body ? json_copy(request->body) : json_object();
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (request->parameters, name, values) {
        bool single = json_array_size(values) == 1 && !json_object_get(arguments, name);
        json_object_set(arguments, name, single ? json_array_get(values, 0) : values);
    }
    store_operate(request->service->store, request->id, request->caller->requester, action_of(request),
                  arguments, on_operated, request);
}

const struct service_route admin_routes[] = {
    {PREFIX "leases", HTTP_GET, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "blocks", HTTP_GET, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "status", HTTP_GET, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "approvals", HTTP_GET, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "revoke", HTTP_POST, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "block", HTTP_POST, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "unblock", HTTP_POST, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "freeze", HTTP_POST, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "thaw", HTTP_POST, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "approve", HTTP_POST, ROUTE_OPERATOR, .handle = operate},
    {PREFIX "deny", HTTP_POST, ROUTE_OPERATOR, .handle = operate},
    {0},
};
