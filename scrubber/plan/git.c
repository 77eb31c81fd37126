/* Sets git up inside, through a file: agents drop variables whose names hold KEY, which breaks
 * GIT_CONFIG_KEY_n. */
#include "common/repo.h"
#include "scrubber/git/config.h"
#include "scrubber/plan/plan.h"

#include <string.h>

#define SYSTEM_CONFIG "/etc/gitconfig"

/* There are no SSH keys inside, and the gateway carries HTTPS. */
static void rewrite_to_https(json_t *config, const char *host)
{
    static const char *const spellings[][2] = {
        {"git@", ":"}, {"ssh://git@", "/"}, {"ssh://git@", ":22/"}, {"ssh://", "/"}, {"git://", "/"}};
    AUTO_FREE char *https = xasprintf("https://%s/", host);
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        AUTO_FREE char *prefix =
            xasprintf("%s%.*s%s", spellings[i][0], (int)strcspn(host, ":"), host, spellings[i][1]);
        git_config_add(config, "url", https, "insteadOf", prefix);
    }
}

int plan_git(struct plan *plan, UNUSED struct error *error)
{
    json_auto_t *config = json_array();
    /* The empty value drops any helper named before, which would otherwise answer first, or store the token.
     */
    git_config_add(config, "credential", NULL, "helper", "");
    git_config_add(config, "credential", NULL, "helper", "stint");
    git_config_add(config, "credential", NULL, "useHttpPath", "true");
    git_config_add(config, "credential", NULL, "interactive", "false");

    json_auto_t *hosts = json_pack("[s]", REPO_DEFAULT_HOST);
    JSON_EACH (text, plan->repos) {
        struct repo repo;
        if (repo_parse(json_string_value(text), &repo) == 0)
            json_list_add(hosts, repo.host);
    }
    JSON_EACH (host, hosts)
        rewrite_to_https(config, json_string_value(host));

    (void)git_config_write(
        config, &mounts_add(&plan->mounts, MOUNT_FILE, SYSTEM_CONFIG, NULL, 0, "git's settings")->content);
    /* A git that was built for another prefix looks elsewhere. */
    plan_set_variable(plan, "GIT_CONFIG_SYSTEM", SYSTEM_CONFIG);
    plan_set_variable(plan, "GIT_TERMINAL_PROMPT", "0");
    return 0;
}
