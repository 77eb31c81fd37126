/* `stint oidc`: the documents that let a cloud trust an `oidc` provider. */
#include "common/brief.h"
#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/process.h"
#include "common/text.h"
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

/* Returns the broker's wait status, or -1. */
static int hand_over(const struct plan *plan, const char *name, const char *folder, struct error *error)
{
    AUTO_FREE char *program = program_path("stint-broker", error);
    if (!program)
        return -1;
    json_auto_t *brief = json_pack("{ss sO sO}", "name", name, "settings",
                                   policy_get(plan->policy, "providers", name), "network", plan->network);
    AUTO_BUF struct buf text = BUF(BRIEF_MAX);
    AUTO_CLOSE int input = json_add_line(&text, brief) < 0 ? -1 : memory_file("brief", text.data, text.len);

    json_auto_t *variables = broker_environment(plan);
    AUTO_FREE const char **env = xcalloc(json_array_size(variables) + 1, sizeof(*env));
    for (size_t i = 0; i < json_array_size(variables); i++)
        env[i] = json_string_value(json_array_get(variables, i));
    struct process_spec spec = {program, (const char *const[]){"stint-broker", "oidc", folder, NULL}, env,
                                (int[]){input, STDOUT_FILENO, STDERR_FILENO}, 3};
    pid_t pid = input < 0 ? -1 : process_start(&spec);
    return pid < 0 ? fail_errno(error, "cannot start %s", program) : process_wait(pid);
}

static int publish(const json_t *options, const char *name, const char *named_folder, struct error *error)
{
    CLEANUP(plan_clear) struct plan plan = {.policy = policy_load(option_value(options, "config"), error)};
    if (!plan.policy)
        return -1;
    if (!text_equal(json_text_at(policy_get(plan.policy, "providers", name), "type"), "oidc"))
        return fail(error, "the policy has no provider of that name with \"type: oidc\"; add one");
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *absolute = path_absolute(named_folder, here ? here : "/");
    AUTO_FREE char *folder = path_resolved(absolute);
    if (plan_network(&plan, error) < 0 || secrets_prepare(&plan, name, error) < 0 ||
        secrets_refuse_planted(plan.policy, name, error) < 0)
        return -1;
    return hand_over(&plan, name, folder, error);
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
