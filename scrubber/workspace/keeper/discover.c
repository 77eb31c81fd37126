/*
 * Submodules and worktrees that are added during a run, on either side. Nothing can be mounted for them, so
 * their objects and refs are copied.
 */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define NAME_LEN_MAX 512

bool discover_applies(const struct mirror *mirror, const char *path)
{
    bool has_modules = mirror->role == REPO_WHOLE || mirror->role == REPO_WORKTREE;
    bool has_worktrees = mirror->role == REPO_WHOLE || mirror->role == REPO_COMMON;
    return mirror->is_git &&
           ((has_modules && path_below(path, "modules")) || (has_worktrees && path_below(path, "worktrees")));
}

/* The .git file of a worktree that lies in the host's writable folders. NULL for any other. */
static char *lasting_worktree(const struct plan *plan, int git_dir)
{
    AUTO_BUF struct buf text = BUF(PATH_MAX);
    if (read_file_no_links(git_dir, "gitdir", &text) < 0 || !text_ends_with(buf_text(&text), "/.git\n"))
        return NULL;
    buf_truncate(&text, text.len - 1);
    if (text.data[0] != '/' || strstr(text.data, "/../"))
        return NULL;
    AUTO_FREE char *real = path_resolved(text.data);
    bool lasts = paths_holding(plan->survey.roots, real) && mounts_show(&plan->mounts, real);
    return lasts && text_equal(real, text.data) ? TAKE(real) : NULL;
}

static void put(struct mirror *mirror, enum side side, const char *name, const char *line)
{
    AUTO_FREE char *text = xasprintf("%s\n", line);
    json_auto_t *version = json_pack("{so si}", "bytes", json_bytes(text), "mode", S_IFREG | 0666);
    (void)version_write(mirror, side, name, version, NULL);
}

static void adopt(struct mirror *parent, const char *path, enum side from, int folder)
{
    bool worktree = text_after(path, "worktrees/");
    AUTO_FREE char *dot_git = worktree ? lasting_worktree(parent->keeper->plan, folder) : NULL;
    AUTO_FREE char *whole = path_join(parent->path, path);
    AUTO_CLOSE int taken =
        from == INNER ? open_no_links(parent->fds[OUTER], path, O_PATH | O_NOFOLLOW, 0) : -1;
    if (from == INNER && (taken >= 0 || !is_plain_git_dir_name(path) ||
                          (worktree && (!dot_git || strchr(path + strlen("worktrees/"), '/')))))
        return;
    AUTO_CLOSE int made = side_folder(parent, !from, path);
    struct mirror *mirror = made < 0 ? NULL : mirror_add(parent->keeper, whole);
    if (!mirror)
        return;
    mirror->is_git = true;
    mirror->role = !worktree ? REPO_WHOLE : dot_git ? REPO_WORKTREE : REPO_FOREIGN;
    mirror->hash_len = parent->hash_len;
    mirror->imported = from == INNER;
    if (mirror->imported && worktree) {
        put(mirror, OUTER, "gitdir", dot_git);
        put(mirror, OUTER, "commondir", "../..");
    }
    carry_file(mirror, "config");
    carry_folder(mirror, "");
    discover(mirror, "modules");
}

static bool is_removed(int folder)
{
    struct stat st;
    return fstat(folder, &st) < 0 || st.st_nlink == 0;
}

static bool remove_entry(UNUSED void *data, const struct walk_entry *entry)
{
    if (entry->type == DT_DIR)
        (void)walk_below(&(struct walker){.visit = remove_entry}, entry->path);
    (void)unlinkat(entry->folder, entry->name, entry->type == DT_DIR ? AT_REMOVEDIR : 0);
    return false;
}

/* The sandbox can take back a worktree that it added, and no other. */
static bool retire_if_removed(struct mirror *mirror)
{
    if (!is_removed(mirror->fds[OUTER]) && !(mirror->imported && is_removed(mirror->fds[INNER])))
        return false;
    if (is_removed(mirror->fds[OUTER]))
        carry_folder(mirror, "");
    else if (mirror->role == REPO_WORKTREE)
        (void)walk_from(&(struct walker){.visit = remove_entry}, mirror->path);
    mirror_remove(mirror);
    return true;
}

static void search_side(struct mirror *mirror, enum side side, const char *path, json_t *children)
{
    AUTO_FREE char *whole = path_join(mirror->path, path);
    AUTO_LISTING DIR *listing = open_listing(mirror->fds[side], path);
    if (!listing || mirror_at(mirror->keeper, whole))
        return;
    watch_folder(mirror->keeper, dirfd(listing), whole, side, WATCH_USUAL);
    if (strchr(path, '/') && looks_like_git_dir(dirfd(listing))) {
        adopt(mirror, path, side, dirfd(listing));
        return;
    }
    for (const struct dirent *entry = NULL; !text_after(path, "worktrees/") && (entry = next_entry(listing));)
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            is_plain_git_dir_name(entry->d_name) && json_object_size(children) < SURVEY_COVERS_MAX)
            json_object_set_new_nocheck(children, entry->d_name, json_true());
}

void discover(struct mirror *mirror, const char *path)
{
    AUTO_FREE char *whole = path_join(mirror->path, path);
    struct mirror *known = mirror_at(mirror->keeper, whole);
    if (!discover_applies(mirror, path) || strlen(path) > NAME_LEN_MAX ||
        (known && !retire_if_removed(known)))
        return;
    /* `git init` makes these before the folder is a repository, and objects/ last of all. */
    AUTO_FREE char *parent = path_parent(path);
    if (!is_plain_git_dir_name(path)) {
        discover(mirror, parent);
        return;
    }
    json_auto_t *children = json_object();
    search_side(mirror, OUTER, path, children);
    search_side(mirror, INNER, path, children);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (children, name, value) {
        AUTO_FREE char *child = path_join(path, name);
        if (!mirror_at(mirror->keeper, whole))
            discover(mirror, child);
    }
}
