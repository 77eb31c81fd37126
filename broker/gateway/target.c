#include "broker/gateway/target.h"

#include "common/text.h"

#include <string.h>
#include <strings.h>

static int parse_authority(const char *text, size_t len, uint16_t implied_port, struct endpoint *endpoint,
                           struct refusal *refusal)
{
    if (endpoint_parse(text, len, endpoint) < 0)
        return refuse(refusal, HTTP_STATUS_BAD_REQUEST, "the request's host is not a valid HOST[:PORT].");
    if (endpoint->port == 0)
        endpoint->port = implied_port;
    return 0;
}

int target_from_url(struct http_head *request, struct endpoint *target, struct refusal *refusal)
{
    static const char scheme[] = "http://";
    if (strncasecmp(request->target, scheme, strlen(scheme)) != 0)
        return refuse(refusal, HTTP_STATUS_BAD_REQUEST,
                      "this is the sandbox's proxy. It takes http:// URLs, and CONNECT for everything else.");

    const char *host = request->target + strlen(scheme);
    size_t len = strcspn(host, "/?#");
    if (parse_authority(host, len, PORT_HTTP, target, refusal) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("%s%s", host[len] == '/' ? "" : "/", host + len);
    http_head_set_target(request, path);
    (void)http_head_set(request, "Host", endpoint_format(target, PORT_HTTP).text);
    return 0;
}

int target_confirm(struct http_head *request, const struct endpoint *target, uint16_t implied_port,
                   struct refusal *refusal)
{
    if (request->method == HTTP_CONNECT || (request->target[0] != '/' && !text_equal(request->target, "*")))
        return refuse(refusal, HTTP_STATUS_BAD_REQUEST, "a request to %s must name a path, not a host.",
                      endpoint_format(target, 0).text);
    if (http_head_count(request, "Host") > 1)
        return refuse(refusal, HTTP_STATUS_BAD_REQUEST, "the request has more than one Host.");

    const char *host = http_head_get(request, "Host");
    struct endpoint named = *target;
    if (host && parse_authority(host, strlen(host), implied_port, &named, refusal) < 0)
        return -1;
    if (!endpoint_equal(&named, target))
        return refuse(
            refusal, HTTP_STATUS_MISDIRECTED_REQUEST,
            "this connection leads to %s, and the request's Host is %s. Connect to that host itself.",
            endpoint_format(target, 0).text, endpoint_format(&named, 0).text);
    (void)http_head_set(request, "Host", endpoint_format(target, implied_port).text);
    return 0;
}
