/* The command's variables: none, but for names known to be harmless and names that the user asked for. */
#include "common/policy/policy.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "common/wire.h"
#include "scrubber/plan/harmless.h"
#include "scrubber/plan/plan.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATH_DEFAULT "/usr/local/bin:/usr/bin:/bin"

/* Set anew inside, so not worth counting as withheld. */
static const char *const replaced[] = {"HOME",  "USER", "LOGNAME", "PWD", "OLDPWD",
                                       "SHLVL", "_",    "TMPDIR",  NULL};

static void inherit(struct plan *plan, const char *variable)
{
    AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));
    const char *value = variable + strlen(name);
    /* Of a repeated name, getenv gives the first. */
    if (*value++ != '=' || text_in(name, replaced) || json_object_get(plan->environment, name) ||
        json_list_has(plan->withheld, name))
        return;
    bool asked_for = json_list_has(policy_get(plan->policy, "sandbox", "env"), name);
    if (asked_for)
        json_list_add(plan->let_in, name);
    /* A registry's address is still of use without its login. */
    AUTO_FREE char *plain = text_without_logins(value);
    if (asked_for || variable_is_harmless(name, plain))
        plan_set_variable(plan, name, asked_for ? value : plain);
    if (!asked_for && !text_equal(json_text_at(plan->environment, name), value))
        json_list_add(plan->withheld,
                      is_variable_name(name) && !text_holds_secret(name) ? name : "(an odd name)");
}

int plan_environment(struct plan *plan, UNUSED struct error *error)
{
    for (char **variable = environ; variable && *variable; variable++)
        inherit(plan, *variable);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (policy_get(plan->policy, "sandbox", "set_env"), name, value)
        json_object_set(plan->environment, name, value);

    AUTO_FREE char *path = xasprintf(INSIDE_BIN ":%s", json_text_or(plan->environment, "PATH", PATH_DEFAULT));
    plan_set_variable(plan, "PATH", path);
    plan_set_variable(plan, "HOME", plan->user.home);
    plan_set_variable(plan, "USER", plan->user.name);
    plan_set_variable(plan, "LOGNAME", plan->user.name);
    plan_set_variable(plan, "PWD", plan->workspace.cwd);
    plan_set_variable(plan, "STINT_RUN", plan->run);
    plan_set_variable(plan, "STINT_SOCKET", INSIDE_SOCKET);
    return 0;
}
