/* The hosts that a run may reach. */
#include "common/network.h"

#include "common/address.h"
#include "common/allowed.h"
#include "common/host_network.h"
#include "common/policy/ceiling.h"
#include "common/policy/policy.h"
#include "common/repo.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <stdlib.h>
#include <string.h>

#define HOSTS_MAX 50000 /* Of the longest names, so many fit the gateway's settings. */

int plan_allow_host(struct plan *plan, const char *text, const char *rule, struct error *error)
{
    struct endpoint pattern;
    if (endpoint_pattern_parse(text, &pattern) < 0)
        return fail(error, "%s holds a host that is not valid", rule);
    if (json_array_size(json_object_get(plan->network, "allow")) >= HOSTS_MAX)
        return fail(error, "this run would have over %d allowed hosts; let *.DOMAIN stand for many",
                    HOSTS_MAX);
    const char *ceiling = ceiling_against_host(plan->policy, text);
    if (ceiling)
        plan_notice(plan, "left out %s (%s): it is above ceiling.hosts in %s", text, rule, ceiling);
    else if (endpoint_is_metadata(&pattern))
        plan_notice(plan, "%s (%s) is a cloud metadata service, and stays out of reach", text, rule);
    else if (text_equal(pattern.host, "localhost"))
        plan_notice(plan,
                    "localhost (%s) is the sandbox's own; for a service of the host, use --host-port PORT",
                    rule);
    else
        json_array_append_new(json_list_made(plan->network, "allow"),
                              json_pack("{ss ss}", "pattern", text, "rule", rule));
    return 0;
}

static int allow_all(struct plan *plan, json_t *patterns, const char *rule, struct error *error)
{
    JSON_EACH (pattern, patterns)
        if (plan_allow_host(plan, json_string_value(pattern), rule, error) < 0)
            return -1;
    return 0;
}

static int allow_repositories(struct plan *plan, struct error *error)
{
    json_auto_t *hosts = json_array();
    JSON_EACH (text, plan->repos) {
        struct repo repo;
        if (repo_parse(json_string_value(text), &repo) == 0)
            json_list_add(hosts, repo.host);
    }
    json_t *entries = json_list_made(plan->network, "allow");
    size_t first = json_array_size(entries);
    if (allow_all(plan, hosts, "the run's repository", error) < 0)
        return -1;
    /* With a grant the forge's rules apply. Without one it would take anybody's push, so it is only read. */
    for (size_t i = first; i < json_array_size(entries); i++)
        json_object_update_new(json_array_get(entries, i),
                               json_pack("{sb s[ss]}", "read_only", true, "also_post", "*/git-upload-pack",
                                         "*/info/lfs/objects/batch"));

    json_auto_t *apis = json_array();
    JSON_EACH (loan, plan->loans) {
        const json_t *settings = policy_get(plan->policy, "providers", json_text_at(loan, "provider"));
        struct endpoint api;
        const char *path = NULL;
        if (endpoint_from_url(json_text_or(settings, "api_url", ""), &api, &path) == 0)
            json_list_add(apis, endpoint_format(&api, PORT_HTTPS).text);
    }
    return allow_all(plan, apis, "the run's grant", error);
}

static int use_proxy(struct plan *plan, const char *scheme, struct error *error)
{
    const char *source = NULL;
    if (network_add_proxy(plan->network, json_object_get(plan->policy, "network"), scheme, &source, error) <
        0)
        return -1;
    const char *url = json_string_value(policy_get(plan->network, "proxy", scheme));
    struct endpoint proxy;
    const char *login = NULL;
    size_t len = 0;
    if (!url || network_parse_proxy(url, &proxy, &login, &len) < 0)
        return 0;
    /* A proxy of the user's own could lead an allowed name anywhere. */
    const char *sites = json_text_at(policy_get(plan->policy, "site", "network"), "proxy");
    const char *ceiling =
        text_equal(url, sites) ? NULL : plan_site_objection(plan, endpoint_format(&proxy, 0).text);
    if (ceiling)
        return fail(
            error,
            "the proxy in %s is above ceiling.hosts in %s; set network.proxy to none, or have it added there",
            source, ceiling);
    return 0;
}

int plan_network(struct plan *plan, struct error *error)
{
    const json_t *policy = plan->policy;
    plan->network = json_pack(
        "{s[] sO* sO* sO* sO*}", "allow", "allow_any", policy_get(policy, "network", "allow_any"),
        "connect_to", policy_get(policy, "network", "connect_to"), "ca_file",
        policy_get(policy, "network", "ca_file"), "host_ports", policy_get(policy, "sandbox", "host_ports"));
    json_auto_t *added = allowed_read(error);
    if (!added || allow_all(plan, policy_get(policy, "network", "allow"), "network.allow", error) < 0 ||
        allow_all(plan, added, ALLOWED_RULE, error) < 0 ||
        allow_all(plan, policy_get(policy, "run", "allow"), "--allow", error) < 0 ||
        allow_all(plan, policy_get(policy, "network", "ask"), NETWORK_RULE_ASK, error) < 0 ||
        allow_repositories(plan, error) < 0)
        return -1;
    return use_proxy(plan, "https", error) < 0 ? -1 : use_proxy(plan, "http", error);
}
