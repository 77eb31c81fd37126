#include "scrubber/git/layout.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

static char *resolved_from(const char *folder, const char *path)
{
    AUTO_FREE char *whole = path_join(path[0] == '/' ? "" : folder, path);
    return path_resolved(whole);
}

char *git_read_pointer(const char *folder, const char *name, const char *prefix)
{
    AUTO_FREE char *file = path_join(folder, name);
    AUTO_BUF struct buf text = BUF(PATH_MAX);
    if (read_file_no_links(AT_FDCWD, file, &text) < 0 || !text_after(buf_text(&text), prefix))
        return NULL;
    buf_truncate(&text, strcspn(buf_text(&text), "\r\n"));
    return resolved_from(folder, buf_text(&text) + strlen(prefix));
}

static bool is_linked_worktree(const char *root, const char *git_dir, const char *common_dir)
{
    AUTO_FREE char *dot_git = path_join(root, ".git");
    AUTO_FREE char *back = git_read_pointer(git_dir, "gitdir", "");
    AUTO_FREE char *parent = path_parent(git_dir);
    AUTO_FREE char *expected = path_join(common_dir, "worktrees");
    return text_equal(back, dot_git) && text_equal(parent, expected);
}

static bool is_submodule(const char *root, const char *git_dir)
{
    struct error ignored;
    AUTO_FREE char *file = path_join(git_dir, "config");
    json_auto_t *config = git_config_read(AT_FDCWD, file, &ignored);
    const char *worktree = git_config_get(config, "core", NULL, "worktree");
    AUTO_FREE char *back = worktree ? resolved_from(git_dir, worktree) : NULL;
    return text_equal(back, root);
}

int git_locate(const char *root, char **git_dir, char **common_dir, struct error *error)
{
    AUTO_FREE char *dot_git = path_join(root, ".git");
    struct stat st;
    if (lstat(dot_git, &st) < 0)
        return 0;
    if (S_ISDIR(st.st_mode)) {
        *common_dir = xstrdup(dot_git);
        *git_dir = TAKE(dot_git);
        return 0;
    }

    AUTO_FREE char *own = git_read_pointer(root, ".git", "gitdir: ");
    if (!own)
        return fail(
            error,
            "%s is neither a git folder nor a file that names one; stint follows no link there, so remove "
            "or replace it",
            dot_git);
    AUTO_FREE char *common = git_read_pointer(own, "commondir", "");
    if (common ? !is_linked_worktree(root, own, common) : !path_below(own, root) && !is_submodule(root, own))
        return fail(
            error,
            "%s names the git folder %s, which does not name this checkout in turn; if it is yours, run "
            "`git worktree repair`, or set core.worktree there",
            dot_git, own);
    *common_dir = common ? TAKE(common) : xstrdup(own);
    *git_dir = TAKE(own);
    return 0;
}
