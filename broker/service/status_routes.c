/* The routes that need no identity. They tell nothing of callers, repositories or grants. */
#include "broker/service/metrics.h"
#include "broker/service/routes.h"
#include "common/policy/policy.h"

#define DISCOVERY_VERSION 1

static void reply_word(struct request *request, enum http_status status, const char *word)
{
    AUTO_BUF struct buf text = BUF(KIB);
    buf_printf(&text, "%s\n", word);
    request_reply(request, status, "text/plain", &text);
}

static void answer_health(struct request *request)
{
    reply_word(request, HTTP_STATUS_OK, "ok");
}

static void answer_readiness(struct request *request)
{
    if (request->service->draining || store_trouble(request->service->store))
        reply_word(request, HTTP_STATUS_SERVICE_UNAVAILABLE,
                   request->service->draining ? "draining" : "not ready");
    else
        reply_word(request, HTTP_STATUS_OK, "ready");
}

static void answer_metrics(struct request *request)
{
    AUTO_BUF struct buf text = BUF(MIB);
    metrics_write(request->service->metrics, &text);
    store_metrics(request->service->store, &text);
    request_reply(request, HTTP_STATUS_OK, "text/plain; version=0.0.4", &text);
}

static void answer_discovery(struct request *request)
{
    request_reply_json(request, HTTP_STATUS_OK,
                       json_pack("{si sO sO*}", "v", DISCOVERY_VERSION, "audience",
                                 policy_get(request->policy, "service", "domain"), "login",
                                 policy_get(request->policy, "service", "login")));
}

const struct service_route status_routes[] = {
    {"/healthz", HTTP_GET, ROUTE_OPEN, .handle = answer_health},
    {"/readyz", HTTP_GET, ROUTE_OPEN, .handle = answer_readiness},
    {"/metrics", HTTP_GET, ROUTE_OPEN, .handle = answer_metrics},
    {"/.well-known/stint", HTTP_GET, ROUTE_OPEN, .handle = answer_discovery},
    {0},
};
