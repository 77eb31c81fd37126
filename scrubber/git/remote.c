#include "scrubber/git/remote.h"

#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/git/user_config.h"

#include <fcntl.h>
#include <string.h>

json_t *git_workspace_config(const struct workspace *workspace, struct error *error)
{
    json_auto_t *config = git_user_config(workspace, error);
    if (!config)
        return NULL;
    AUTO_FREE char *path = workspace->common_dir ? path_join(workspace->common_dir, "config") : NULL;
    json_auto_t *own = path ? git_config_read(AT_FDCWD, path, error) : json_array();
    JSON_EACH (entry, own)
        json_object_set_new(entry, "local", json_true());
    return json_array_extend(config, own) < 0 ? NULL : TAKE(config);
}

/* As in git, the longest insteadOf counts. */
static char *rewritten(json_t *config, const char *url)
{
    const char *base = "";
    size_t longest = 0;
    JSON_EACH (entry, config) {
        const char *prefix = json_text_or(entry, "value", "");
        const char *subsection = json_text_at(entry, "subsection");
        if (subsection && git_entry_is(entry, "url", subsection, "insteadof") && strlen(prefix) > longest &&
            text_after(url, prefix)) {
            base = subsection;
            longest = strlen(prefix);
        }
    }
    return xasprintf("%s%s", base, url + longest);
}

bool git_remote_repo(json_t *config, const char *remote, struct repo *repo)
{
    /* Of several URLs, git fetches from the first. */
    JSON_EACH (entry, config) {
        if (!git_entry_is(entry, "remote", remote, "url"))
            continue;
        AUTO_FREE char *url = rewritten(config, json_text_or(entry, "value", ""));
        AUTO_FREE char *https = git_url_by_https(url);
        return repo_from_url(https ? https : url, repo) == 0;
    }
    return false;
}
