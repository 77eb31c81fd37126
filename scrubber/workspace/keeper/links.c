/* Removes links from the folders that the sandbox shares with the host's git, which would write through them.
 */
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

struct patrol {
    struct keeper *keeper;
    const char *git_dir;
};

bool links_are_watched(const char *relative)
{
    STRV_EACH (name, git_shared_folders)
        if (path_below(relative, name))
            return true;
    return false;
}

static bool visit(void *data, const struct walk_entry *entry)
{
    const struct patrol *patrol = data;
    const char *relative = path_below(entry->path, patrol->git_dir);
    struct stat st;
    /* Files there are named by their content, and made under a name of their own first. */
    if (entry->type == DT_DIR)
        return !strchr(relative, '/') || text_after(relative, "refs/") ||
               text_equal(relative, "objects/pack");
    if (entry->type != DT_REG && (patrol->keeper->running || patrol->keeper->last_pass) &&
        strchr(relative, '/') && fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        survey_precedes(patrol->keeper->survey, &st))
        quarantine_move(patrol->keeper, entry, "the host's git would write through it");
    return false;
}

static void enter(void *patrol, int fd, const char *path)
{
    watch_folder(((struct patrol *)patrol)->keeper, fd, path, OUTER, IN_CREATE | IN_MOVED_TO);
}

static bool blocked(UNUSED void *patrol, const struct walk_entry *entry, int code)
{
    return code == EACCES && folder_unlock(entry->folder, entry->name) == 0;
}

void links_patrol(struct keeper *keeper, const char *git_dir, const char *relative)
{
    struct patrol patrol = {keeper, git_dir};
    AUTO_FREE char *path = path_join(git_dir, relative);
    (void)walk_from(&(struct walker){.visit = visit, .enter = enter, .blocked = blocked, .data = &patrol},
                    path);
}

void links_patrol_all(struct keeper *keeper)
{
    const char *git_dir = NULL;
    json_t *repo = NULL;
    json_object_foreach (keeper->survey->repos, git_dir, repo)
        STRV_EACH (name, git_shared_folders)
            if (json_number_at(repo, "role") == REPO_WHOLE || json_number_at(repo, "role") == REPO_COMMON)
                links_patrol(keeper, git_dir, name);
}
