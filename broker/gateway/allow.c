#include "broker/gateway/allow.h"

#include "broker/gateway/channel.h"
#include "broker/gateway/listener.h"
#include "broker/gateway/opener.h"
#include "common/endpoint.h"

#include <stdlib.h>

struct new_port {
    struct gateway *gateway;
    json_t *request;
    uint16_t port;
};

/* If a server inside has the port already, the rule still holds for clients of the proxy. */
static void on_opened(void *context, int fd, int failure)
{
    struct new_port *wanted = context;
    if (failure == 0)
        listener_start(wanted->gateway, LISTENER_DIRECT, fd, wanted->port);
    channel_reply(wanted->gateway->channel, wanted->request, NULL);
    json_decref(wanted->request);
    free(wanted);
}

void allow_serve(struct gateway *gateway, const json_t *request)
{
    const char *text = json_text_or(request, "pattern", "");
    const char *rule = json_text_at(request, "rule");
    struct endpoint pattern;
    if (!rule || endpoint_pattern_parse(text, &pattern) < 0) {
        channel_reply(gateway->channel, request, "that is not a valid HOST[:PORT]");
        return;
    }

    json_array_append_new(json_list_made(gateway->network, "allow"),
                          json_pack("{ss ss}", "pattern", text, "rule", rule));
    if (pattern.port == 0 || pattern.is_address || listener_is_direct(gateway, pattern.port)) {
        channel_reply(gateway->channel, request, NULL);
        return;
    }
    struct new_port *wanted = xcalloc(1, sizeof(*wanted));
    *wanted = (struct new_port){.gateway = gateway, .request = json_deep_copy(request), .port = pattern.port};
    opener_ask(gateway->opener, OPEN_LISTENER, pattern.port, on_opened, wanted);
}
