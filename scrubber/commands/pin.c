/* `stint pin`: a person says which repository a workspace is for. */
#include "common/options.h"
#include "common/path.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "scrubber/commands/commands.h"
#include "scrubber/git/remote.h"

#include <string.h>

static const struct command_help help = {
    .usage = "pin [[HOST/]OWNER/NAME]",
    .about = "Sets the repository that runs in this workspace are for: the one named, or else its present "
             "remotes.\n"
             "A sandbox may have changed those, so read the names that this prints.\n\n"
             "Example: stint pin acme/api",
    .options = (const struct option_spec[]){OPTION_CONFIG, {0}},
};

static int pin_named(struct workspace *workspace, const json_t *policy, const char *named)
{
    struct repo repo;
    if (policy_parse_repo(policy, named, &repo) < 0)
        options_misuse(&help, "that is not a repository's name");
    return json_object_set_new(workspace->record, "origin", json_string(repo_format(&repo).text));
}

static int pin_remotes(struct workspace *workspace, struct error *error)
{
    json_auto_t *config = git_workspace_config(workspace, error);
    struct repo repo;
    if (!config)
        return -1;
    if (!git_remote_repo(config, "origin", &repo))
        return fail(error, "this workspace has no origin on a forge; name the repository");
    json_object_set_new(workspace->record, "origin", json_string(repo_format(&repo).text));
    json_object_del(workspace->record, "upstream");
    if (git_remote_repo(config, "upstream", &repo))
        json_object_set_new(workspace->record, "upstream", json_string(repo_format(&repo).text));
    return 0;
}

static int pin(const json_t *options, const char *named, struct error *error)
{
    CLEANUP(workspace_clear) struct workspace workspace = {0};
    AUTO_FREE char *home = path_resolved(home_folder());
    json_auto_t *policy = policy_load(option_value(options, "config"), error);
    if (!policy || workspace_find(&workspace, home, error) < 0 ||
        (named ? pin_named(&workspace, policy, named) : pin_remotes(&workspace, error)) < 0)
        return -1;
    const char *origin = json_text_at(workspace.record, "origin");
    const char *upstream = json_text_at(workspace.record, "upstream");
    json_t *fields = json_pack("{so ss ss*}", "workspace", json_printable(workspace.root), "origin", origin,
                               "upstream", upstream);
    if (command_record(policy, "pin", fields, error) < 0 || workspace_save(&workspace, error) < 0)
        return -1;
    command_print("origin is pinned to %s", origin);
    if (upstream)
        command_print("upstream is pinned to %s", upstream);
    return 0;
}

int command_pin(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0] && argv[1])
        options_misuse(&help, "name one repository");
    struct error error;
    return command_finish(pin(options, argv[0], &error), &error);
}
