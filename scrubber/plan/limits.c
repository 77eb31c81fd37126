/* Cuts the policy and the flags down to the ceilings. What a flag asked for stops the run; the rest is said.
 */

#include "common/path.h"
#include "common/policy/ceiling.h"
#include "common/policy/kind.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/home/profile.h"
#include "scrubber/plan/plan.h"

#include <fnmatch.h>

static bool holds_path(const json_t *limit, const json_t *value)
{
    AUTO_FREE char *real = path_resolved(json_string_value(value));
    JSON_EACH (folder, (json_t *)limit) {
        /* As written, but for the home: a link of the user's at that place would lift the limit. */
        const char *in_home = path_below(json_string_value(folder), home_folder());
        AUTO_FREE char *home = path_resolved(home_folder());
        AUTO_FREE char *bound = in_home ? path_join(home, in_home) : xstrdup(json_string_value(folder));
        if (path_below(real, bound))
            return true;
    }
    return false;
}

static bool matches_name(const json_t *limit, const json_t *value)
{
    JSON_EACH (pattern, (json_t *)limit)
        if (fnmatch(json_string_value(pattern), json_string_value(value), 0) == 0)
            return true;
    return false;
}

static bool is_true(const json_t *limit, UNUSED const json_t *value)
{
    return json_is_true(limit);
}

static bool never(UNUSED const json_t *limit, UNUSED const json_t *value)
{
    return false;
}

static const struct list {
    const char *section, *key, *flag, *ceiling;
    ceiling_test *admits; /* NULL for hosts. */
} lists[] = {
    {"sandbox", "env", "env", "env", matches_name},
    {"sandbox", "read", "read", "read", holds_path},
    {"sandbox", "write", "write", "write", holds_path},
    /* What can be written can be read. */
    {"sandbox", "write", "write", "read", holds_path},
    {"sandbox", "publish", "publish", "publish", ceiling_lists},
    {"sandbox", "host_ports", "host-port", "hosts", NULL},
    {"network", "allow", "", "hosts", NULL},
    {"run", "allow", "allow", "hosts", NULL},
};

static const char *objection(const struct plan *plan, const struct list *list, const json_t *value)
{
    if (list->admits == holds_path && text_equal(list->key, "write") && text_equal(list->ceiling, "read") &&
        ceiling_against(plan->policy, "write", never, NULL))
        return NULL;
    if (list->admits)
        return ceiling_against(plan->policy, list->ceiling, list->admits, value);
    AUTO_FREE char *host = json_is_integer(value) ? xasprintf("127.0.0.1:%d", (int)json_integer_value(value))
                                                  : xstrdup(json_string_value(value));
    return ceiling_against_host(plan->policy, host);
}

static int trim_list(struct plan *plan, const struct list *list, struct error *error)
{
    json_t *values = policy_get(plan->policy, list->section, list->key);
    /* The flags' values are the last ones. */
    size_t first_flag = json_array_size(values) - json_array_size(json_object_get(plan->options, list->flag));
    for (size_t i = json_array_size(values); i-- > 0;) {
        const json_t *value = json_array_get(values, i);
        const char *file = objection(plan, list, value);
        if (!file)
            continue;
        AUTO_FREE char *text = json_is_integer(value) ? xasprintf("%d", (int)json_integer_value(value))
                                                      : xstrdup(json_string_value(value));
        if (i >= first_flag)
            return fail(error, "--%s %s is above ceiling.%s in %s; leave it out, or ask %s", list->flag, text,
                        list->ceiling, file, json_text_or(plan->policy, "owner", "whoever keeps that file"));
        plan_notice(plan, "left out %s (%s.%s): it is above ceiling.%s in %s", text, list->section, list->key,
                    list->ceiling, file);
        json_array_remove(values, i);
    }
    return 0;
}

static void turn_off(struct plan *plan, const char *section, const char *key, const char *file)
{
    if (!file || !json_is_true(policy_get(plan->policy, section, key)))
        return;
    json_object_del(json_object_get(plan->policy, section), key);
    plan_notice(plan, "left out %s.%s: it is above the ceiling in %s", section, key, file);
}

/* The site's own routes stand. Anyone else's could lead an allowed name to any host. */
static void trim_routes(struct plan *plan)
{
    json_t *routes = policy_get(plan->policy, "network", "connect_to");
    const json_t *sites = json_object_get(policy_get(plan->policy, "site", "network"), "connect_to");
    const char *from = NULL;
    json_t *to = NULL;
    void *next = NULL;
    json_object_foreach_safe (routes, next, from, to) {
        const char *file = json_equal(to, json_object_get(sites, from))
                               ? NULL
                               : plan_site_objection(plan, json_string_value(to));
        if (file) {
            plan_notice(plan, "left out network.connect_to for %s: its target is above ceiling.hosts in %s",
                        from, file);
            json_object_del(routes, from);
        }
    }
}

const char *plan_site_objection(const struct plan *plan, const char *host)
{
    const char *file = ceiling_against_host(plan->policy, host);
    return text_equal(file, POLICY_SITE_FILE) ? file : NULL;
}

static bool trim_permissions(json_t *permissions, const json_t *limit)
{
    bool trimmed = false;
    const char *name = NULL;
    json_t *level = NULL;
    void *next = NULL;
    json_object_foreach_safe (permissions, next, name, level) {
        json_t *most = json_object_get(limit, name);
        if (permission_rank(json_string_value(level)) <= permission_rank(json_string_value(most)))
            continue;
        trimmed = true;
        (void)(most ? json_object_set(permissions, name, most) : json_object_del(permissions, name));
    }
    return trimmed;
}

/* Marks the grant, so that only runs to which it applies hear of it. */
static void trim_grant(const json_t *policy, json_t *grant, const json_t *ceiling)
{
    const struct provider_kind *kind =
        provider_kind_of(policy_get(policy, "providers", json_text_at(grant, "provider")));
    json_t *permissions = json_object_get(grant, "permissions");
    json_t *ttl = json_object_get(ceiling, "ttl");
    const json_t *deliveries = json_object_get(ceiling, "deliver");
    const char *lowered = NULL;
    const char *barred = NULL;
    if (permissions && json_object_get(ceiling, "permissions") &&
        trim_permissions(permissions, json_object_get(ceiling, "permissions"))) {
        lowered = "permissions";
        barred = json_object_size(permissions) == 0 ? lowered : NULL;
    }
    /* Only revoking keeps any lifetime that is asked for. A static secret has none, and never enters. */
    if (ttl && !text_equal(kind->type, "static") && json_number_at(grant, "ttl") > json_integer_value(ttl)) {
        json_object_set(grant, "ttl", ttl);
        lowered = "ttl";
        barred = kind->forge ? barred : lowered;
    }
    if (ttl && json_number_at(grant, "lasts") > json_integer_value(ttl))
        barred = "ttl";
    if (deliveries && json_object_get(grant, "deliver") &&
        !ceiling_lists(deliveries, json_object_get(grant, "deliver")))
        barred = "deliver";
    if (barred)
        json_object_set_new(grant, "barred",
                            json_sprintf("ceiling.%s in %s", barred, json_text_at(ceiling, "file")));
    else if (lowered)
        json_object_set_new(grant, "lowered",
                            json_sprintf("ceiling.%s in %s", lowered, json_text_at(ceiling, "file")));
}

/* `key` is NULL where the items are themselves the names or paths. */
static void trim_profile_list(struct plan *plan, json_t *profile, const char *list, const char *key,
                              bool paths)
{
    json_t *items = json_object_get(profile, list);
    for (size_t i = json_array_size(items); i-- > 0;) {
        const json_t *item = json_array_get(items, i);
        const char *text = key ? json_text_at(item, key) : json_string_value(item);
        AUTO_FREE char *path = text && paths ? profile_host_path(profile, text) : NULL;
        json_auto_t *value = json_bytes(path ? path : text);
        const char *file = !text   ? NULL
                           : paths ? ceiling_against(plan->policy, "read", holds_path, value)
                                   : ceiling_against(plan->policy, "env", matches_name, value);
        if (!file)
            continue;
        plan_notice(plan, "left out %s (profile %s): it is above ceiling.%s in %s", text,
                    json_text_at(profile, "name"), paths ? "read" : "env", file);
        json_array_remove(items, i);
    }
}

static void trim_profiles(struct plan *plan)
{
    JSON_EACH (profile, plan->profiles) {
        if (!json_flag_at(profile, "by_user"))
            continue;
        trim_profile_list(plan, profile, "env", NULL, false);
        trim_profile_list(plan, profile, "keys", "url_env", false);
        trim_profile_list(plan, profile, "carry", NULL, true);
        trim_profile_list(plan, profile, "settings", "path", true);
    }
}

int plan_limits(struct plan *plan, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        if (trim_list(plan, &lists[i], error) < 0)
            return -1;
    turn_off(plan, "network", "allow_any", ceiling_against(plan->policy, "hosts", never, NULL));
    turn_off(plan, "sandbox", "nested", ceiling_against(plan->policy, "nested", is_true, NULL));
    plan->nested = json_is_true(policy_get(plan->policy, "sandbox", "nested"));
    trim_routes(plan);
    trim_profiles(plan);
    JSON_EACH (ceiling, json_object_get(plan->policy, "ceilings"))
        JSON_EACH (grant, json_object_get(plan->policy, "grants"))
            trim_grant(plan->policy, grant, ceiling);
    return 0;
}

void plan_limit_loans(struct plan *plan)
{
    for (size_t i = json_array_size(plan->loans); i-- > 0;) {
        const json_t *loan = json_array_get(plan->loans, i);
        if (json_text_at(loan, "barred")) {
            plan_notice(plan, "left out %s: it is above %s", json_text_at(loan, "rule"),
                        json_text_at(loan, "barred"));
            json_array_remove(plan->loans, i);
        } else if (json_text_at(loan, "lowered")) {
            plan_notice(plan, "lowered %s to %s", json_text_at(loan, "rule"), json_text_at(loan, "lowered"));
        }
    }
}
