#include "scrubber/git/remote.h"

#include "common/path.h"
#include "scrubber/git/config.h"

#include <fcntl.h>

int git_remote_repo(const struct workspace *workspace, const char *remote, struct repo *repo,
                    struct error *error)
{
    if (!workspace->common_dir)
        return 0;
    AUTO_FREE char *path = path_join(workspace->common_dir, "config");
    json_auto_t *config = git_config_read(AT_FDCWD, path, error);
    if (!config)
        return -1;
    /* Of several URLs, git fetches from the first. */
    JSON_EACH (entry, config)
        if (git_entry_is(entry, "remote", remote, "url"))
            return repo_from_url(json_text_or(entry, "value", ""), repo) == 0;
    return 0;
}
