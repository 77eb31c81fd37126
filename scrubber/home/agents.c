/* Applies the run's profiles. */
#include "common/endpoint.h"
#include "common/network.h"
#include "common/path.h"
#include "common/policy/ceiling.h"
#include "common/policy/policy.h"
#include "common/policy/sections.h"
#include "common/text.h"
#include "scrubber/home/home.h"
#include "scrubber/home/profile.h"
#include "scrubber/plan/harmless.h"

#include <stdlib.h>

#define PROVIDER_NAME_MAX 32

static const char *set_variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && value[0] ? value : NULL;
}

bool plan_provides(const struct plan *plan, const char *variable)
{
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(plan->policy, "providers"), name, settings)
        if (text_equal(json_text_at(settings, "env"), variable) || text_equal(name, variable))
            return true;
    return json_list_has(policy_get(plan->policy, "sandbox", "env"), variable) ||
           json_object_get(policy_get(plan->policy, "sandbox", "set_env"), variable);
}

/* The host that a key is for, heeding the variable that points the agent at another server. */
static int key_host(const json_t *key, struct endpoint *host)
{
    const char *url = set_variable(json_text_at(key, "url_env"));
    const char *path = NULL;
    AUTO_FREE char *usual = xasprintf("https://%s", json_text_at(key, "host"));
    return endpoint_from_url(url ? url : usual, host, &path);
}

/* Adds to the policy what a user would write to keep this key outside: a static provider, and its grant. */
static int lend_key(struct plan *plan, const json_t *profile, const json_t *key, struct error *error)
{
    const char *variable = json_text_at(key, "env");
    const char *url = set_variable(json_text_at(key, "url_env"));
    struct endpoint host;
    if (key_host(key, &host) < 0 || network_is_localhost(&host) || (url && !text_after(url, "https://"))) {
        plan_notice(plan,
                    "withheld %s: the gateway adds a key only for HTTPS to another machine; to let the key "
                    "itself in, add --env %s",
                    variable, variable);
        return 0;
    }
    AUTO_FREE char *name = xstrndup(variable, PROVIDER_NAME_MAX);
    AUTO_FREE char *rule = xasprintf("profile %s", json_text_at(profile, "name"));
    json_auto_t *addition =
        json_pack("{si s{s{ss ss+ ss sO sO* ss}} s[{ss ss}]}", "version", 1, "providers", name, "type",
                  "static", "secret", "env:", variable, "host", endpoint_format(&host, PORT_HTTPS).text,
                  "header", json_object_get(key, "header"), "prefix", json_object_get(key, "prefix"), "env",
                  variable, "grants", "provider", name, "repos", "*/*");
    AUTO_BUF struct buf text = BUF(64 * KIB);
    (void)json_add_line(&text, addition);
    json_auto_t *layer = policy_parse(rule, &text, &type_user_policy, NULL, error);
    if (!layer)
        return -1;
    json_object_set_new(json_array_get(json_object_get(layer, "grants"), 0), "rule", json_string(rule));
    policy_add(plan->policy, layer, rule);
    return 0;
}

static int lend_keys(struct plan *plan, const json_t *profile, struct error *error)
{
    bool any = false;
    JSON_EACH (key, json_object_get(profile, "keys")) {
        bool provided = plan_provides(plan, json_text_at(key, "env"));
        bool set = set_variable(json_text_at(key, "env"));
        any = any || provided || set;
        if (set && !provided && lend_key(plan, profile, key, error) < 0)
            return -1;
    }
    if (!any && json_text_at(profile, "without_key"))
        plan_notice(plan, "%s", json_text_at(profile, "without_key"));
    return 0;
}

int plan_profiles(struct plan *plan, struct error *error)
{
    json_auto_t *names = json_array();
    json_array_extend(names, json_object_get(plan->options, "profile"));
    json_array_extend(names, policy_get(plan->policy, "sandbox", "profiles"));
    plan->profiles = profiles_select(names, plan->command[0] ? path_name(plan->command[0]) : NULL, error);
    json_auto_t *folders = profile_folders();
    json_array_extend(json_list_made(plan->policy, "depends_on"), folders);

    JSON_EACH (profile, plan->profiles) {
        json_array_append(json_object_get(plan->policy, "depends_on"), json_object_get(profile, "file"));
        if (json_flag_at(profile, "nested") && !policy_get(plan->policy, "sandbox", "nested"))
            json_object_set_new(json_object_made(plan->policy, "sandbox"), "nested", json_true());
        if (lend_keys(plan, profile, error) < 0)
            return -1;
    }
    return plan->profiles ? 0 : -1;
}

static int allow_hosts(struct plan *plan, const json_t *profile, json_t *hosts, bool read_only,
                       struct error *error)
{
    AUTO_FREE char *rule = xasprintf("profile %s", json_text_at(profile, "name"));
    json_t *rules = json_object_get(plan->network, "allow");
    JSON_EACH (host, hosts) {
        size_t index = json_array_size(rules);
        /* A site that bars the public registries would otherwise hear of it at every launch. */
        if (read_only && ceiling_against_host(plan->policy, json_string_value(host)))
            continue;
        if (plan_allow_host(plan, json_string_value(host), rule, error) < 0)
            return -1;
        if (read_only)
            json_object_update_new(
                json_array_get(rules, index),
                json_pack("{sb sO*}", "read_only", true, "also_post", json_object_get(profile, "also_post")));
    }
    return 0;
}

static void pass_setting(struct plan *plan, const char *name)
{
    const char *value = set_variable(name);
    if (value && value_is_harmless(value) && !json_object_get(plan->environment, name))
        plan_pass_variable(plan, name, value);
}

static int apply_variables(struct plan *plan, const json_t *profile, struct error *error)
{
    const char *name = NULL;
    json_t *value = NULL;
    JSON_EACH (variable, json_object_get(profile, "env"))
        pass_setting(plan, json_string_value(variable));
    json_object_foreach (json_object_get(profile, "set_env"), name, value)
        if (!json_object_get(plan->environment, name))
            plan_pass_variable(plan, name, json_string_value(value));

    json_auto_t *hosts = json_array();
    JSON_EACH (key, json_object_get(profile, "keys")) {
        struct endpoint host;
        pass_setting(plan, json_text_at(key, "url_env"));
        /* An address of the host's loopback is for --host-port to open. */
        if (plan_provides(plan, json_text_at(key, "env")) && key_host(key, &host) == 0 &&
            !network_is_localhost(&host) &&
            !json_list_has(json_object_get(profile, "hosts"), endpoint_format(&host, PORT_HTTPS).text))
            json_list_add(hosts, endpoint_format(&host, PORT_HTTPS).text);
    }
    return allow_hosts(plan, profile, hosts, false, error);
}

/* Files of their own, which the agent merges with the user's settings. What the user asked to show stays. */
static void add_hooks(struct plan *plan, const json_t *profile)
{
    const char *path = NULL;
    json_t *text = NULL;
    json_object_foreach (json_object_get(profile, "hooks"), path, text) {
        if (path[0] != '/')
            home_add_setting(plan, path, json_string_value(text));
        else if (mounts_covering(&plan->mounts, path))
            plan_notice(plan, "left out the hook of profile %s, since %s shows as it is outside",
                        json_text_at(profile, "name"), path);
        else
            mounts_add_file(&plan->mounts, path, json_string_value(text), json_string_length(text),
                            "the agent's hook");
    }
}

int plan_agents(struct plan *plan, struct error *error)
{
    JSON_EACH (profile, plan->profiles) {
        json_t *own =
            json_object_get(json_object_get(plan->home, "registries"), json_text_or(profile, "registry", ""));
        if (allow_hosts(plan, profile, json_object_get(profile, "hosts"), false, error) < 0 ||
            allow_hosts(plan, profile, json_object_get(profile, "read_only_hosts"), true, error) < 0 ||
            allow_hosts(plan, profile, own, true, error) < 0 || apply_variables(plan, profile, error) < 0)
            return -1;
    }
    JSON_EACH (profile, plan->profiles) {
        JSON_EACH (path, json_object_get(profile, "carry")) {
            AUTO_FREE char *host_path = profile_host_path(profile, json_string_value(path));
            home_carry(plan, host_path, json_string_value(path));
        }
        JSON_EACH (entry, json_object_get(profile, "settings"))
            home_carry_settings(plan, profile, entry);
        add_hooks(plan, profile);
    }
    return 0;
}
