/* `stint oidc`: the documents that let a cloud trust an `oidc` provider. */
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/broker_client.h"
#include "scrubber/commands/commands.h"
#include "scrubber/plan/secrets.h"

#include <stdlib.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "oidc PROVIDER FOLDER",
    .about = "Writes the discovery document and the public key of an oidc provider into FOLDER.\n"
             "Serve that folder at the provider's issuer URL, and a cloud can trust its tokens.\n\n"
             "Example: stint oidc identity ./site",
    .options = (const struct option_spec[]){OPTION_CONFIG, {0}},
};

static int publish(json_t *options, const char *name, const char *named_folder, struct error *error)
{
    CLEANUP(plan_clear) struct plan plan = {0};
    if (plan_make_rules(&plan, json_incref(options), error) < 0)
        return -1;
    if (!text_equal(json_text_at(policy_get(plan.policy, "providers", name), "type"), "oidc"))
        return fail(error, "the policy has no provider of that name with \"type: oidc\"; add one");

    AUTO_FREE char *absolute = path_from_here(named_folder);
    AUTO_FREE char *folder = path_resolved(absolute);
    if (secrets_prepare(&plan, name, error) < 0 || secrets_refuse_planted(plan.policy, name, error) < 0)
        return -1;
    json_auto_t *brief = json_pack("{ss sO sO}", "name", name, "settings",
                                   policy_get(plan.policy, "providers", name), "network", plan.network);
    return broker_command(&plan, (const char *const[]){"stint-broker", "oidc", folder, NULL}, brief,
                          STDOUT_FILENO, error);
}

int command_oidc(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (!argv[0] || !argv[1] || argv[2])
        options_misuse(&help, "name a provider and a folder");
    struct error error = {"the broker ended without an answer"};
    int status = publish(options, argv[0], argv[1], &error);
    return status > 0 ? EXIT_FAILURE : command_finish(status, &error);
}
