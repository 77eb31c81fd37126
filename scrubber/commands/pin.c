/* `stint pin`: a person says which repository a workspace is for. */
#include "common/options.h"
#include "common/path.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "scrubber/commands/commands.h"
#include "scrubber/git/remote.h"

#include <stdio.h>
#include <string.h>

static const struct command_help help = {
    .usage = "pin [[HOST/]OWNER/NAME]",
    .about = "Sets the repository that runs in this workspace are for: the one named, or else its present "
             "origin.\n"
             "A sandbox may have changed origin, so read the name that this prints.",
    .options = (const struct option_spec[]){OPTION_CONFIG, {0}},
};

static int choose(const struct workspace *workspace, const json_t *options, const char *named,
                  struct repo *repo, struct error *error)
{
    if (!named) {
        int found = git_remote_repo(workspace, "origin", repo, error);
        return found == 0 ? fail(error, "this workspace has no origin on a forge; name the repository")
                          : found;
    }
    if (repo_parse(named, repo) < 0)
        options_misuse(&help, "that is not a repository's name");
    if (repo->host[0])
        return 0;
    json_auto_t *policy = policy_load(option_value(options, "config"), error);
    if (policy)
        stpcpy(repo->host, policy_default_host(policy));
    return policy ? 0 : -1;
}

static int pin(const json_t *options, const char *named, struct error *error)
{
    CLEANUP(workspace_clear) struct workspace workspace = {0};
    AUTO_FREE char *home = path_resolved(home_folder());
    struct repo repo;
    if (workspace_find(&workspace, home, error) < 0 || choose(&workspace, options, named, &repo, error) < 0)
        return -1;
    json_object_set_new(workspace.record, "origin", json_string(repo_format(&repo).text));
    if (workspace_save(&workspace, error) < 0)
        return -1;
    printf("origin is pinned to %s\n", repo_format(&repo).text);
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
