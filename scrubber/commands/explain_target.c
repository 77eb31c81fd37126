/* The decision for one host, path, variable or repository. */
#include "common/address.h"
#include "common/network.h"
#include "common/path.h"
#include "common/policy/ceiling.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "scrubber/commands/explain.h"
#include "scrubber/plan/harmless.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static json_t *decision(const char *kind, const char *target, const char *verdict, const char *rule,
                        const char *remedy)
{
    return json_pack("{ss so so so so*}", "kind", kind, "target", json_printable(target), "decision",
                     json_printable(verdict), "rule", json_printable(rule), "remedy",
                     remedy ? json_printable(remedy) : NULL);
}

static bool is_read_only(const struct plan *plan, const struct endpoint *host)
{
    bool listed = false;
    JSON_EACH (entry, json_object_get(plan->network, "allow")) {
        struct endpoint pattern;
        if (endpoint_pattern_parse(json_text_at(entry, "pattern"), &pattern) < 0 ||
            !endpoint_pattern_covers(&pattern, host) ||
            text_equal(json_text_at(entry, "rule"), NETWORK_RULE_ASK))
            continue;
        if (!json_flag_at(entry, "read_only"))
            return false;
        listed = true;
    }
    return listed;
}

static json_t *explain_host(const struct plan *plan, struct endpoint *host)
{
    host->port = host->port ? host->port : PORT_HTTPS;
    struct endpoint_text name = endpoint_format(host, 0);
    const char *rule = network_allowed_by(plan->network, host);
    bool local = network_is_localhost(host);
    if (endpoint_is_metadata(host))
        return decision("host", name.text, "refused",
                        "it is a cloud metadata service, which nothing can allow", NULL);
    if (network_is_host_port(plan->network, host))
        return decision("host", name.text, "allowed", "--host-port, or sandbox.host_ports", NULL);
    if (rule && network_asks(plan->network, host))
        return decision("host", name.text,
                        is_read_only(plan, host) ? "needs a yes, for reading only" : "needs a yes",
                        NETWORK_RULE_ASK, NULL);
    if (rule)
        return decision("host", name.text, is_read_only(plan, host) ? "allowed, for reading only" : "allowed",
                        rule, NULL);

    const char *ceiling = ceiling_against_host(plan->policy, name.text);
    AUTO_FREE char *why = ceiling ? xasprintf("ceiling.hosts in %s", ceiling) : xstrdup("no rule allows it");
    AUTO_FREE char *remedy =
        ceiling ? xasprintf("ask %s", json_text_or(plan->policy, "owner", "whoever keeps that file"))
        : local ? xasprintf("run with --host-port %u", host->port)
                : xasprintf("stint allow %s", endpoint_format(host, PORT_HTTPS).text);
    return decision("host", name.text, "refused", why, remedy);
}

static json_t *explain_path(const struct plan *plan, const char *given)
{
    AUTO_FREE char *absolute = path_absolute(given, plan->workspace.cwd);
    AUTO_FREE char *path = path_resolved(absolute);
    const struct mount *mount = mounts_covering(&plan->mounts, path);
    AUTO_FREE char *remedy = xasprintf("run with --read %s", path);
    const char *why_hidden = survey_why_hidden(plan, path);
    if (why_hidden)
        return decision("path", path, "hidden", why_hidden, remedy);
    if (mount && mount->kind != MOUNT_BIND && path_below(mount->target, plan->workspace.root))
        return decision("path", path, "a private copy: changes do not reach the host as they are", mount->why,
                        NULL);
    if (mount && mounts_show(&plan->mounts, path))
        return decision("path", path,
                        mount->flags & (MOUNT_WRITABLE | MOUNT_DEVICE) ? "writable" : "read-only", mount->why,
                        NULL);
    if (mount && (text_equal(mount->target, path) || mount->kind == MOUNT_KERNEL))
        return decision("path", path,
                        mount->content.len ? "a copy, or the sandbox's own"
                                           : "hidden: the sandbox has its own in its place",
                        mount->why, NULL);
    return decision("path", path, "hidden", "the sandbox starts from nothing, and no rule adds it", remedy);
}

static json_t *explain_variable(const struct plan *plan, const char *name)
{
    const char *inside = json_text_at(plan->environment, name);
    const char *outside = getenv(name);
    AUTO_FREE char *remedy = xasprintf("run with --env %s", name);
    if (inside && !text_equal(inside, outside))
        return decision("variable", name, "set by stint; yours does not enter as it is",
                        "the run's own set-up, or sandbox.set_env", NULL);
    if (json_list_has(policy_get(plan->policy, "sandbox", "env"), name))
        return decision("variable", name, "let in", "--env, or sandbox.env", NULL);
    if (inside || (!outside && variable_is_harmless(name, "")))
        return decision(
            "variable", name, "let in",
            variable_is_harmless(name, "") ? "it is a known harmless name" : "the profile lists it", NULL);
    return decision("variable", name, "withheld",
                    variable_is_harmless(name, "") ? "its value looks like a secret, or leads outside"
                                                   : "it is not a known harmless name",
                    remedy);
}

static json_t *explain_repo(const struct plan *plan, const struct repo *repo)
{
    struct repo_text name = repo_format(repo);
    json_auto_t *alone = json_pack("[s]", name.text);
    json_auto_t *possible = loans_for(plan->policy, alone);
    int index = loans_find(plan->policy, plan->loans, repo);
    if (index >= 0) {
        const json_t *loan = json_array_get(plan->loans, (size_t)index);
        AUTO_FREE char *terms = loan_describe(plan->policy, loan);
        AUTO_FREE char *verdict = xasprintf("can borrow %s", terms);
        return decision("repository", name.text, verdict, json_text_at(loan, "rule"), NULL);
    }
    index = loans_find(plan->policy, possible, repo);
    const char *barred = index < 0 ? NULL : json_text_at(json_array_get(possible, (size_t)index), "barred");
    AUTO_FREE char *remedy = xasprintf("run with --repo %s", name.text);
    if (index < 0 || barred)
        return decision("repository", name.text, "refused", barred ? barred : "no grant covers it",
                        barred ? NULL : "add a grant to the policy");
    return decision("repository", name.text, "refused",
                    "a grant covers it, but it is not a repository of this run", remedy);
}

json_t *explain_target(const struct plan *plan, const char *target)
{
    struct endpoint host;
    struct repo repo;
    const char *path = NULL;
    if (strchr("/~.", target[0]) || access(target, F_OK) == 0)
        return target[0] ? explain_path(plan, target) : NULL;
    if (is_variable_name(target) &&
        (getenv(target) || json_object_get(plan->environment, target) || !strpbrk(target, TEXT_LOWER)))
        return explain_variable(plan, target);
    if (policy_parse_repo(plan->policy, target, &repo) == 0)
        return explain_repo(plan, &repo);
    if (endpoint_parse(target, strlen(target), &host) == 0 || endpoint_from_url(target, &host, &path) == 0)
        return explain_host(plan, &host);
    return NULL;
}
