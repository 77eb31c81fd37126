/* The keeper's set of mirrors: starting them, finding the one for an event, and closing their accounts. */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

struct mirror *mirror_at(const struct keeper *keeper, const char *path)
{
    for (size_t i = 0; i < keeper->mirror_count; i++)
        if (text_equal(keeper->mirrors[i]->path, path))
            return keeper->mirrors[i];
    return NULL;
}

/* The innermost that has `path` below it. */
static struct mirror *mirror_holding(const struct keeper *keeper, const char *path)
{
    struct mirror *best = NULL;
    for (size_t i = 0; i < keeper->mirror_count; i++) {
        struct mirror *mirror = keeper->mirrors[i];
        const char *relative = path_below(path, mirror->path);
        if (relative && relative[0] && (!best || strlen(mirror->path) > strlen(best->path)))
            best = mirror;
    }
    return best;
}

bool mirrors_hold_git(const struct keeper *keeper, const char *path)
{
    const struct mirror *mirror = mirror_holding(keeper, path);
    AUTO_FREE char *top =
        mirror && mirror->is_git ? xstrdup(paths_holding(keeper->survey->covers, path)) : NULL;
    /* If the git folder has been moved away, what is in its place now is the patrol's. */
    return top && text_equal(json_text_at(keeper->survey->known, top), identity_at(AT_FDCWD, top).text);
}

struct mirror *mirror_add(struct keeper *keeper, const char *path)
{
    AUTO_CLOSE int outer = open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int inner = open_no_links(keeper->sandbox[HANDLE_ROOT], path + 1, O_PATH | O_DIRECTORY, 0);
    struct stat st[2];
    if (outer < 0 || inner < 0 || fstat(outer, &st[OUTER]) < 0 || fstat(inner, &st[INNER]) < 0 ||
        st[OUTER].st_dev == st[INNER].st_dev || keeper->mirror_count >= SURVEY_COVERS_MAX)
        return NULL;
    struct mirror *mirror = xcalloc(1, sizeof(*mirror));
    *mirror = (struct mirror){
        .keeper = keeper,
        .path = xstrdup(path),
        .fds = {take_fd(&outer), take_fd(&inner)},
        .uids = {st[OUTER].st_uid, st[INNER].st_uid},
        .gids = {st[OUTER].st_gid, st[INNER].st_gid},
        .seen = {json_object(), json_object()},
        .folders = json_object(),
        .waiting = json_object(),
        .held = json_object(),
        .refused = json_array(),
    };
    keeper->mirrors = xreallocarray(keeper->mirrors, keeper->mirror_count + 1, sizeof(struct mirror *));
    keeper->mirrors[keeper->mirror_count++] = mirror;
    return mirror;
}

void mirror_remove(struct mirror *mirror)
{
    struct keeper *keeper = mirror->keeper;
    for (size_t i = 0; i < keeper->mirror_count; i++)
        if (keeper->mirrors[i] == mirror)
            keeper->mirrors[i] = keeper->mirrors[--keeper->mirror_count];
    json_t *values[] = {mirror->seen[OUTER], mirror->seen[INNER], mirror->folders,
                        mirror->waiting,     mirror->held,        mirror->refused};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        json_decref(values[i]);
    json_decref(mirror->first_head);
    json_decref(mirror->first_index);
    close_fd(&mirror->fds[OUTER]);
    close_fd(&mirror->fds[INNER]);
    free(mirror->path);
    free(mirror);
}

static void scan(struct mirror *mirror)
{
    carry_folder(mirror, "");
    if (!mirror->is_git)
        return;
    carry_file(mirror, "info/exclude");
    discover(mirror, "modules");
    discover(mirror, "worktrees");
}

static void start_git(struct keeper *keeper, const char *git_dir, const json_t *repo)
{
    const char *cover = paths_holding(keeper->survey->covers, git_dir);
    const struct mirror *top = mirror_at(keeper, cover);
    AUTO_CLOSE int made = top ? side_folder(top, INNER, path_below(git_dir, cover)) : -1;
    struct mirror *mirror = mirror_add(keeper, git_dir);
    AUTO_FREE char *lfs = path_join(git_dir, "lfs");
    if (!mirror) {
        /* Another worktree may be removed at any time, and a mask may cover a nested repository. */
        if (text_equal(git_dir, keeper->plan->workspace.git_dir))
            keeper_fail(keeper, "cannot stand in for %s; see that it is a folder of yours", git_dir);
        return;
    }
    mirror->is_git = true;
    mirror->role = (enum repo_role)json_number_at(repo, "role");
    mirror->hash_len = (size_t)json_number_at(repo, "hash_len");
    mirror->shares_data = mirror->role == REPO_WHOLE || mirror->role == REPO_COMMON;
    mirror->shares_lfs = mounts_show(&keeper->plan->mounts, lfs);
}

void mirrors_start(struct keeper *keeper)
{
    const char *path = NULL;
    json_t *value = NULL;
    json_object_foreach (keeper->survey->masks, path, value)
        remask_exclude(keeper, path);
    json_object_foreach (keeper->survey->repos, path, value)
        start_git(keeper, path, value);
    JSON_EACH (copy, keeper->survey->copies)
        (void)mirror_add(keeper, json_string_value(copy));
    for (size_t i = 0; i < keeper->mirror_count; i++) {
        struct mirror *mirror = keeper->mirrors[i];
        scan(mirror);
        mirror->first_head = json_incref(json_object_get(mirror->seen[OUTER], "HEAD"));
        mirror->first_index = json_incref(json_object_get(mirror->seen[OUTER], "index"));
    }
}

void mirrors_rescan(struct keeper *keeper)
{
    for (size_t i = 0; i < keeper->mirror_count; i++)
        scan(keeper->mirrors[i]);
}

void mirrors_event(struct keeper *keeper, const char *path, uint32_t events)
{
    struct mirror *mirror = mirror_holding(keeper, path);
    const char *relative = mirror ? path_below(path, mirror->path) : NULL;
    if (!mirror)
        return;
    if (mirror->shares_data && links_are_watched(relative))
        links_patrol(keeper, mirror->path, relative);
    if (discover_applies(mirror, relative)) {
        AUTO_FREE char *folder = events & IN_ISDIR ? xstrdup(relative) : path_parent(relative);
        discover(mirror, folder);
    } else if (events & IN_ISDIR) {
        carry_folder(mirror, relative);
    } else {
        carry_file(mirror, relative);
    }
}

void mirrors_carry(struct keeper *keeper, const char *git_dir, const char *path)
{
    struct mirror *mirror = mirror_at(keeper, git_dir);
    if (mirror)
        carry_file(mirror, path);
}

bool mirrors_are_waiting(const struct keeper *keeper)
{
    for (size_t i = 0; i < keeper->mirror_count; i++)
        if (json_object_size(keeper->mirrors[i]->waiting) > 0)
            return true;
    return false;
}

void mirrors_retry(struct keeper *keeper)
{
    for (size_t i = 0; i < keeper->mirror_count; i++) {
        struct mirror *mirror = keeper->mirrors[i];
        json_auto_t *paths = json_copy(mirror->waiting);
        const char *path = NULL;
        json_t *value = NULL;
        json_object_foreach (paths, path, value)
            carry_file(mirror, path);
    }
}

void mirrors_settle(struct keeper *keeper)
{
    for (size_t i = 0; i < keeper->mirror_count; i++)
        if (keeper->mirrors[i]->is_git && json_object_get(keeper->mirrors[i]->held, "index"))
            carry_file(keeper->mirrors[i], "index");
    mirrors_retry(keeper);
}

static void keep_inner(struct mirror *mirror, const char *path, const char *reason, bool always)
{
    json_auto_t *inner = version_read(mirror, INNER, path);
    const json_t *bytes = json_object_get(inner, "bytes");
    AUTO_FREE char *whole = path_join(mirror->path, path);
    if (json_flag_at(inner, "oversized")) {
        AUTO_FREE char *why = mirror->is_git ? version_why_oversized(mirror, path) : NULL;
        quarantine_keep_inner(mirror->keeper, whole, why ? why : reason);
        return;
    }
    /* A new, empty file holds nothing to keep. */
    if (json_string_length(bytes) == 0 && !json_object_get(mirror->seen[INNER], path))
        return;
    bool differs = !versions_equal(inner, json_object_get(mirror->seen[INNER], path)) &&
                   !versions_equal(inner, json_object_get(mirror->seen[OUTER], path));
    if (bytes && (always || differs))
        quarantine_keep(mirror->keeper, "withheld", whole, bytes_of(bytes), json_string_length(bytes),
                        reason);
}

static void keep_rest(struct mirror *mirror)
{
    const char *path = NULL;
    json_t *value = NULL;
    json_object_foreach (mirror->held, path, value)
        if (!mirror->is_git || !text_after(path, "sharedindex."))
            keep_inner(mirror, path, "it was changed inside, and the host would act on it", false);
    json_object_foreach (mirror->waiting, path, value)
        keep_inner(mirror, path, "the host's git kept it locked; remove the lock if no git is running",
                   false);
    AUTO_BUF struct buf reason = BUF(KIB);
    JSON_EACH (key, mirror->refused)
        buf_printf(&reason, "%s%s",
                   reason.len ? ", " : "these settings stayed inside: ", json_string_value(key));
    if (reason.len > 0)
        keep_inner(mirror, "config", reason.data, true);
}

void mirrors_keep_rest(struct keeper *keeper)
{
    for (size_t i = 0; i < keeper->mirror_count; i++)
        keep_rest(keeper->mirrors[i]);
}
