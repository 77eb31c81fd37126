/* The sockets through which a sandbox reaches its broker and its gateway. */
#include "common/endpoint.h"
#include "common/io.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#define PORT_DNS 53
#define PORTS_MAX 50
#define LISTENERS_MAX (PORTS_MAX + 6) /* With those that every run has. */

_Static_assert(LISTENERS_MAX <= IO_FDS_MAX - 8, "one message hands them over, with a few other descriptors");

/* `kind` NULL stands for any. */
static bool has_listener(const struct plan *plan, const char *kind, int64_t port)
{
    JSON_EACH (listener, plan->listeners)
        if (json_number_at(listener, "port") == port &&
            (!kind || text_equal(json_text_at(listener, "kind"), kind)))
            return true;
    return false;
}

static void add_listener(struct plan *plan, const char *kind, int64_t port)
{
    if (json_array_size(plan->listeners) <= LISTENERS_MAX && !has_listener(plan, kind, port))
        json_array_append_new(plan->listeners, json_pack("{ss sI}", "kind", kind, "port", (json_int_t)port));
}

static void point_at_gateway(struct plan *plan)
{
    static const char *const proxies[] = {"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", NULL};
    AUTO_FREE char *proxy = xasprintf("http://127.0.0.1:%u", plan->proxy_port);
    STRV_EACH (name, proxies)
        plan_set_variable(plan, name, proxy);
    plan_set_variable(plan, "NO_PROXY", "localhost,127.0.0.1,::1");
    plan_set_variable(plan, "no_proxy", "localhost,127.0.0.1,::1");
    plan_set_variable(plan, "NODE_USE_ENV_PROXY", "1");
    /* It is out of reach anyway. This spares the SDKs a wait. */
    plan_set_variable(plan, "AWS_EC2_METADATA_DISABLED", "true");
}

int plan_listeners(struct plan *plan, struct error *error)
{
    add_listener(plan, "broker", 0);
    add_listener(plan, "opener", 0);
    add_listener(plan, "dns", PORT_DNS);
    add_listener(plan, "direct", PORT_HTTP);
    add_listener(plan, "direct", PORT_HTTPS);
    JSON_EACH (entry, json_object_get(plan->network, "allow")) {
        struct endpoint pattern;
        if (endpoint_pattern_parse(json_text_at(entry, "pattern"), &pattern) == 0 && pattern.port != 0 &&
            !pattern.is_address)
            add_listener(plan, "direct", pattern.port);
    }
    JSON_EACH (port, json_object_get(plan->network, "host_ports"))
        add_listener(plan, "direct", json_integer_value(port));
    JSON_EACH (port, policy_get(plan->policy, "sandbox", "publish")) {
        if (has_listener(plan, "direct", json_integer_value(port)))
            return fail(error,
                        "cannot publish port %d: inside, it leads out to allowed hosts or to the host; "
                        "publish another port",
                        (int)json_integer_value(port));
        add_listener(plan, "publish", json_integer_value(port));
    }
    for (plan->proxy_port = PROXY_PORT_DEFAULT; has_listener(plan, NULL, plan->proxy_port);)
        plan->proxy_port++;
    add_listener(plan, "proxy", plan->proxy_port);
    point_at_gateway(plan);
    if (json_array_size(plan->listeners) > LISTENERS_MAX)
        return fail(error,
                    "the policy and the flags name too many different ports; a run has room for %d, so leave "
                    "some out",
                    PORTS_MAX);
    return 0;
}
