/* With a job's identity the command could go to the service itself, and around the push and API rules. */
#include "common/job_identity.h"
#include "common/policy/kind.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <stdlib.h>

static int check_variables(const struct plan *plan, const char *provider, const char *audience,
                           struct error *error)
{
    const char *request_token = getenv(ACTIONS_TOKEN_VARIABLE);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (plan->environment, name, value) {
        const char *text = json_string_value(value);
        if ((text[0] && text_equal(text, request_token)) || token_is_for(text, audience))
            return fail(error,
                        "%s proves this job's identity to the service of providers.%s, and would enter the "
                        "sandbox; take it out of --env and sandbox.env",
                        name, provider);
    }
    return 0;
}

int plan_job_identity(struct plan *plan, struct error *error)
{
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(plan->policy, "providers"), name, settings)
        if (provider_is_remote(settings) &&
            check_variables(plan, name, json_text_at(settings, "audience"), error) < 0)
            return -1;
    return 0;
}
