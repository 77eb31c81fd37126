#include "scrubber/plan/plan.h"

#include "common/io.h"
#include "common/policy/policy.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/home/home.h"
#include "scrubber/plan/written.h"
#include "scrubber/setup/shims.h"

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

void plan_pass_variable(struct plan *plan, const char *name, const char *value)
{
    plan_set_variable(plan, name, value);
    for (size_t i = json_array_size(plan->withheld); i-- > 0;)
        if (text_equal(json_string_value(json_array_get(plan->withheld, i)), name))
            json_array_remove(plan->withheld, i);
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

static int begin(struct plan *plan, json_t *options, char **command, struct error *error)
{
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
        .home = json_object(),
    };
    shims_leave_path();
    if (random_hex(plan->run, sizeof(plan->run)) < 0)
        return fail_errno(error, "cannot make an id for the run");
    return 0;
}

int plan_make_rules(struct plan *plan, json_t *options, struct error *error)
{
    static char *no_command[] = {NULL};
    if (begin(plan, options, no_command, error) < 0 || plan_user(plan, error) < 0 ||
        load_policy(plan, error) < 0 || plan_limits(plan, error) < 0)
        return -1;
    return plan_network(plan, error);
}

int plan_make(struct plan *plan, json_t *options, char **command, struct error *error)
{
    static int (*const steps[])(struct plan *, struct error *) = {
        /* Who, where, and under which rules. */
        plan_user,
        load_policy,
        find_workspace,
        plan_flags,
        plan_local_policy,
        plan_profiles,
        plan_limits,
        plan_scope,
        /* What is inside. */
        plan_network,
        plan_cloud_hosts,
        plan_environment,
        plan_system,
        plan_home,
        plan_paths,
        plan_toolchains,
        plan_tool_settings,
        plan_agents,
        /* What can be borrowed, and how it arrives. */
        plan_secrets,
        plan_job_identity,
        plan_delivery,
        plan_trust,
        plan_signing,
        plan_approve,
        plan_git,
        /* What follows from all that. */
        plan_survey,
        plan_listeners,
        plan_cloud,
        plan_guard,
    };
    PROGRESS("reading the policy and the workspace");
    if (begin(plan, options, command, error) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        if (steps[i](plan, error) < 0)
            return -1;
    mounts_settle(&plan->mounts);
    return 0;
}

int plan_commit(struct plan *plan, struct error *error)
{
    PROGRESS("preparing the home");
    /* The record first: a concurrent run that sees the workspace as written must also see its pin. */
    if (workspace_save(&plan->workspace, error) < 0 || home_commit(plan, error) < 0)
        return -1;
    JSON_EACH (path, plan->writable)
        if (written_add(json_string_value(path), error) < 0)
            return -1;
    return plan_commit_authority(plan, error);
}

void plan_clear(struct plan *plan)
{
    json_t *values[] = {plan->options,   plan->policy,     plan->repos,       plan->loans,    plan->network,
                        plan->listeners, plan->writable,   plan->environment, plan->withheld, plan->let_in,
                        plan->notices,   plan->git_config, plan->profiles,    plan->home};
    char *texts[] = {plan->user.name, plan->user.home,   plan->user.account_home, plan->user.shell,
                     plan->init_path, plan->helper_path, plan->broker_path,       plan->gateway_path};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        json_decref(values[i]);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        free(texts[i]);
    json_decref(plan->hidden);
    json_decref(plan->guarded);
    survey_clear(&plan->survey);
    workspace_clear(&plan->workspace);
    mounts_clear(&plan->mounts);
    *plan = (struct plan){0};
}
