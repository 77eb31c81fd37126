#include "scrubber/plan/plan.h"

#include "common/io.h"
#include "common/policy/policy.h"
#include "scrubber/plan/written.h"

#include <stdlib.h>

void plan_notice(struct plan *plan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    json_list_add(plan->notices, text);
}

void plan_set_variable(struct plan *plan, const char *name, const char *value)
{
    json_object_set_new_nocheck(plan->environment, name, json_bytes(value));
}

static int find_workspace(struct plan *plan, struct error *error)
{
    return workspace_find(&plan->workspace, plan->user.home, error);
}

static int load_policy(struct plan *plan, struct error *error)
{
    plan->policy = policy_load(option_value(plan->options, "config"), error);
    return plan->policy ? 0 : -1;
}

int plan_make(struct plan *plan, json_t *options, char **command, struct error *error)
{
    static int (*const steps[])(struct plan *, struct error *) = {
        /* Who, where, and under which rules. */
        plan_user,
        load_policy,
        find_workspace,
        plan_flags,
        plan_scope,
        /* What is inside. */
        plan_network,
        plan_cloud_hosts,
        plan_environment,
        plan_system,
        plan_paths,
        /* What can be borrowed, and how it arrives. */
        plan_secrets,
        plan_delivery,
        plan_trust,
        plan_git,
        /* What follows from all that. */
        plan_listeners,
        plan_cloud,
        plan_guard,
    };
    *plan = (struct plan){
        .options = options,
        .command = command,
        .repos = json_array(),
        .listeners = json_array(),
        .writable = json_array(),
        .environment = json_object(),
        .withheld = json_array(),
        .let_in = json_array(),
        .notices = json_array(),
    };
    if (random_hex(plan->run, sizeof(plan->run)) < 0)
        return fail_errno(error, "cannot make an id for the run");
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        if (steps[i](plan, error) < 0)
            return -1;
    mounts_settle(&plan->mounts);
    return 0;
}

int plan_commit(struct plan *plan, struct error *error)
{
    /* The record first: a concurrent run that sees the workspace as written must also see its pin. */
    if (workspace_save(&plan->workspace, error) < 0)
        return -1;
    JSON_EACH (path, plan->writable)
        if (written_add(json_string_value(path), error) < 0)
            return -1;
    return plan_commit_authority(plan, error);
}

void plan_clear(struct plan *plan)
{
    json_t *values[] = {plan->options,  plan->policy,    plan->repos,    plan->loans,
                        plan->network,  plan->listeners, plan->writable, plan->environment,
                        plan->withheld, plan->let_in,    plan->notices};
    char *texts[] = {plan->user.name, plan->user.home,   plan->user.account_home, plan->user.shell,
                     plan->init_path, plan->helper_path, plan->broker_path,       plan->gateway_path};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        json_decref(values[i]);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    workspace_clear(&plan->workspace);
    mounts_clear(&plan->mounts);
    *plan = (struct plan){0};
}
