/*
 * Looks at each entry that appears in the writable folders. The kernel does not say who made it, so the
 * host's new files are treated as the sandbox's are.
 */
#include "common/clock.h"
#include "common/digest.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/layout.h"
#include "scrubber/workspace/keeper/mirror.h"
#include "scrubber/workspace/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Editors and git replace a file by removing it first. Later than this, it is a new file. */
#define REPLACEMENT_MS (2 * MS_PER_S)
/* How long a new file may wait for the index of the checkout that wrote it. */
#define CHECKOUT_WAIT_MS (2 * MS_PER_S)
#define VOUCHED_MAX 100000

static bool is_known(const struct keeper *keeper, const struct walk_entry *entry)
{
    const char *identity = json_text_at(keeper->survey->known, entry->path);
    return identity && text_equal(identity, identity_at(entry->folder, entry->name).text);
}

/* Only the host can replace a file that has a mount on it, unless the sandbox can make namespaces without it.
 */
static bool host_replaced(struct keeper *keeper, const struct walk_entry *entry)
{
    const struct mount *mount = json_object_get(keeper->survey->known, entry->path)
                                    ? mounts_covering(&keeper->plan->mounts, entry->path)
                                    : NULL;
    int64_t vacated = json_number_at(keeper->vacated, entry->path);
    if (!mount || mount->kind != MOUNT_FILE || entry->type != DT_REG ||
        (vacated && (clock_elapsed_ms() - vacated > REPLACEMENT_MS || text_equal(entry->name, ".git"))))
        return false;
    json_object_del(keeper->vacated, entry->path);
    return !keeper->plan->nested || !keeper->running;
}

static bool is_guarded_part(const struct keeper *keeper, const char *path)
{
    return name_runs_unasked(path, path_name(path)) || json_object_get(keeper->survey->named, path);
}

/* What a private copy covers is out of the sandbox's reach. */
static bool lies_in_copy(const struct keeper *keeper, const char *path)
{
    JSON_EACH (item, keeper->survey->copies) {
        const char *copy = json_string_value(item);
        const char *relative = path_below(path, copy);
        if (relative && !(text_ends_with(copy, "/.claude") && path_below(relative, "worktrees")) &&
            text_equal(json_text_at(keeper->survey->known, copy), identity_at(AT_FDCWD, copy).text))
            return true;
    }
    return false;
}

static bool lies_in_guarded_folder(const struct keeper *keeper, const char *path)
{
    const char *root = paths_holding(keeper->survey->roots, path);
    AUTO_FREE char *at = path_parent(path);
    for (char *end = NULL; root && strlen(at) > strlen(root) && (end = strrchr(at, '/')); *end = '\0') {
        if (text_ends_with(at, "/.claude/worktrees"))
            return false;
        if (is_guarded_part(keeper, at))
            return true;
    }
    return false;
}

static bool leads_to_named(const struct keeper *keeper, const char *path)
{
    const char *named = NULL;
    json_t *value = NULL;
    json_object_foreach (keeper->survey->named, named, value)
        if (path_below(named, path))
            return true;
    return false;
}

/* A dependency or build folder is entered only as far as the host's git, or a new repository, leads into it.
 */
static bool is_skipped(struct keeper *keeper, const char *path, bool folder)
{
    const char *root = paths_holding(keeper->survey->roots, path);
    AUTO_FREE char *folders = folder ? xstrdup(path) : path_parent(path);
    const char *relative = root ? path_below(folders, root) : NULL;
    if (!relative || !path_has_part(relative, name_is_skipped) || leads_to_named(keeper, path) ||
        adopt_holds(keeper, path))
        return false;
    return !lies_in_guarded_folder(keeper, path);
}

static bool is_planted(const struct keeper *keeper, const struct walk_entry *entry)
{
    if (entry->type == DT_LNK && (leads_to_named(keeper, entry->path) || text_equal(entry->name, ".github")))
        return true;
    return entry->type != DT_DIR &&
           (is_guarded_part(keeper, entry->path) || lies_in_guarded_folder(keeper, entry->path));
}

/* A new worktree is checked out with the files that the workspace has. One may be half written. */
static bool repeats_the_workspace(const struct keeper *keeper, const struct walk_entry *entry)
{
    AUTO_FREE char *checkout = checkout_holding(keeper->plan, entry->path);
    AUTO_FREE char *original =
        checkout ? path_join(keeper->plan->workspace.root, path_below(entry->path, checkout)) : NULL;
    AUTO_BUF struct buf theirs = BUF(GUARDED_FILE_MAX);
    AUTO_BUF struct buf ours = BUF(GUARDED_FILE_MAX);
    if (!original || text_equal(original, entry->path) ||
        (!json_object_get(keeper->survey->known, original) && !lies_in_copy(keeper, original)) ||
        survey_why_hidden(keeper->plan, original) || read_file_no_links(AT_FDCWD, original, &ours) < 0 ||
        read_file_no_links(entry->folder, entry->name, &theirs) < 0)
        return false;
    return theirs.len == 0 || (theirs.len == ours.len && memcmp(theirs.data, ours.data, ours.len) == 0);
}

bool patrol_spares_empty(struct keeper *keeper, const struct walk_entry *entry)
{
    AUTO_CLOSE int fd = open_no_links(entry->folder, entry->name, O_PATH | O_NOFOLLOW, 0);
    struct stat st;
    if (entry->type == DT_DIR) {
        AUTO_LISTING DIR *listing = open_listing(entry->folder, entry->name);
        if (!listing || next_entry(listing))
            return !listing && errno == ENOENT;
    } else if (fd < 0) {
        return errno == ENOENT;
    } else if (watch_file(keeper, fd) < 0 || fstat(fd, &st) < 0 || st.st_size > 0) {
        return false;
    } else if (keeper->last_pass && !(st.st_mode & S_IWUSR)) {
        /* Its maker was killed. */
        (void)unlinkat(entry->folder, entry->name, 0);
    }
    patrol_suspect(keeper, entry->path);
    return true;
}

void patrol_sever(struct keeper *keeper, const struct walk_entry *entry)
{
    struct stat st;
    AUTO_BUF struct buf content = BUF(GIT_INDEX_MAX);
    if (!keeper->last_pass || fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(st.st_mode) || st.st_nlink == 1)
        return;
    if (read_file_no_links(entry->folder, entry->name, &content) < 0 ||
        replace_file(entry->folder, entry->name, st.st_mode & 0777, buf_text(&content), content.len) < 0)
        quarantine_move(keeper, entry, "it could be changed under another name");
    else
        (void)!fchownat(entry->folder, entry->name, st.st_uid, st.st_gid, AT_SYMLINK_NOFOLLOW);
}

static char *vouched_key(const char *path, const char *bytes, size_t len)
{
    return xasprintf("%s %s", digest_of(bytes, len).hex, path);
}

void patrol_vouch(struct keeper *keeper, const char *path, const char *bytes, size_t len)
{
    AUTO_FREE char *key = vouched_key(path, bytes, len);
    if (json_object_size(keeper->vouched) < VOUCHED_MAX)
        json_object_set_new_nocheck(keeper->vouched, key, json_true());
}

static void vouch_for_last_copy(struct keeper *keeper, const char *path)
{
    const struct mount *mount = mounts_covering(&keeper->plan->mounts, path);
    if (mount && mount->kind == MOUNT_FILE && (mount->flags & MOUNT_WRITABLE))
        patrol_vouch(keeper, path, buf_text(&mount->content), mount->content.len);
}

bool patrol_defers(struct keeper *keeper, const char *path)
{
    int64_t deadline = json_number_at(keeper->deferred, path);
    if (keeper->last_pass || (deadline && clock_elapsed_ms() > deadline))
        return false;
    if (!deadline)
        json_object_set_new_nocheck(keeper->deferred, path,
                                    json_integer(clock_elapsed_ms() + CHECKOUT_WAIT_MS));
    return true;
}

/* What the host had there before, or what its git has checked out; or it is too early to tell. */
static bool is_the_hosts(struct keeper *keeper, const struct walk_entry *entry)
{
    struct error ignored;
    AUTO_FREE char *checkout = checkout_holding(keeper->plan, entry->path);
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    if (entry->type != DT_REG || !checkout || git_locate(checkout, &git_dir, &common_dir, &ignored) < 0)
        return false;
    struct mirror *mirror = git_dir ? mirror_at(keeper, git_dir) : NULL;
    /* A checkout writes its files before the index. The sandbox cannot make the host's lock. */
    if (!mirror || (version_is_locked(mirror, OUTER, "index") && patrol_defers(keeper, entry->path)))
        return mirror != NULL;
    AUTO_BUF struct buf content = BUF(GUARDED_FILE_MAX);
    AUTO_CLOSE int fd = open_no_links(entry->folder, entry->name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (watch_file(keeper, fd) < 0 || read_regular(fd, &content) < 0)
        return false;
    AUTO_FREE char *key = vouched_key(entry->path, buf_text(&content), content.len);
    if (!json_object_get(keeper->vouched, key) &&
        !host_has_staged(mirror, path_below(entry->path, checkout), &content))
        return false;
    patrol_vouch(keeper, entry->path, buf_text(&content), content.len);
    json_object_del(keeper->deferred, entry->path);
    return true;
}

/* Returns whether the entry is still there. */
static bool inspect_new(struct keeper *keeper, const struct walk_entry *entry)
{
    if (host_replaced(keeper, entry)) {
        remask_guarded(keeper, entry);
        return true;
    }
    /* Before the command starts, nothing can be its doing. */
    if ((!keeper->running && !keeper->last_pass) || survey_is_opened(keeper->plan, entry->path) ||
        lies_in_copy(keeper, entry->path))
        return true;
    if (!is_planted(keeper, entry)) {
        adopt_inspect(keeper, entry);
        return true;
    }
    patrol_sever(keeper, entry);
    if (repeats_the_workspace(keeper, entry) || is_the_hosts(keeper, entry)) {
        patrol_suspect(keeper, entry->path);
        return true;
    }
    if (patrol_spares_empty(keeper, entry))
        return true;
    quarantine_move(keeper, entry, "it would run unasked outside");
    return false;
}

/* A folder that was spared for being empty no longer is. */
static void revisit_parent(struct keeper *keeper, const char *path)
{
    AUTO_FREE char *parent = json_object_size(keeper->suspects) > 0 ? path_parent(path) : NULL;
    if (parent && json_object_del(keeper->suspects, parent) == 0)
        patrol_path(keeper, parent);
}

static bool visit(void *data, const struct walk_entry *entry)
{
    struct keeper *keeper = data;
    revisit_parent(keeper, entry->path);
    bool known = is_known(keeper, entry);
    if (known && json_list_has(keeper->survey->covers, entry->path))
        return false;
    if (is_skipped(keeper, entry->path, false) || (!known && !inspect_new(keeper, entry)))
        return false;
    remask_inspect(keeper, entry);
    return entry->type == DT_DIR && !remask_covers(keeper, entry) && !is_skipped(keeper, entry->path, true);
}

void patrol_suspect(struct keeper *keeper, const char *path)
{
    if (json_object_size(keeper->suspects) < SURVEY_COVERS_MAX)
        json_object_set_new_nocheck(keeper->suspects, path, json_true());
    else
        keeper_fail(keeper,
                    "too many checkouts were made in the workspace to keep watch on; make them in /tmp");
}

static void enter(void *keeper, int fd, const char *path)
{
    watch_folder(keeper, fd, path, OUTER, WATCH_USUAL | IN_ATTRIB);
}

/* git needs no right to list a folder in order to use a repository in it. */
static bool blocked(void *data, const struct walk_entry *entry, int code)
{
    struct keeper *keeper = data;
    if (code == EACCES)
        return folder_unlock(entry->folder, entry->name) == 0;
    if (code == ENAMETOOLONG)
        quarantine_move(keeper, entry, WALK_TOO_DEEP);
    else
        keeper_fail(keeper, "cannot search %s: %s", entry->path, strerror(code));
    return false;
}

static struct walker walker_of(struct keeper *keeper)
{
    return (struct walker){.visit = visit, .enter = enter, .blocked = blocked, .data = keeper};
}

/* Top down, since each needs the one above. */
static void unlock_way_to(const struct keeper *keeper, const char *path)
{
    const char *root = paths_holding(keeper->survey->roots, path);
    for (const char *end = root ? path + strlen(root) : NULL; end && *end; end = strchr(end + 1, '/')) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(end - path));
        (void)folder_unlock(AT_FDCWD, folder);
    }
}

void patrol_path(struct keeper *keeper, const char *path)
{
    struct walker walker = walker_of(keeper);
    if (walk_from(&walker, path) == 0 || errno != EACCES)
        return;
    unlock_way_to(keeper, path);
    if (walk_from(&walker, path) < 0 && errno == EACCES)
        keeper_fail(keeper, "cannot inspect %s, since the folders above it keep losing their permissions",
                    path);
}

void patrol_all(struct keeper *keeper)
{
    struct walker walker = walker_of(keeper);
    JSON_EACH (item, keeper->survey->roots) {
        const char *root = json_string_value(item);
        if (walk_below(&walker, root) < 0 && errno != ENOTDIR &&
            (folder_unlock(AT_FDCWD, root) < 0 || walk_below(&walker, root) < 0))
            keeper_fail(keeper, "cannot search %s: %s", root, strerror(errno));
    }
    links_patrol_all(keeper);
}

static void watch_path(struct keeper *keeper, const char *path)
{
    struct walker walker = walker_of(keeper);
    AUTO_CLOSE int fd = open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    struct stat st;
    watch_folder(keeper, fd, path, OUTER, WATCH_USUAL | IN_ATTRIB);
    if (fd >= 0 && fstat(fd, &st) == 0 && survey_precedes(keeper->survey, &st))
        (void)walk_below(&walker, path);
}

void patrol_start(struct keeper *keeper)
{
    const struct buf *folders = &keeper->survey->folders;
    for (size_t at = 0; at < folders->len && !keeper->failed; at += strlen(folders->data + at) + 1)
        watch_path(keeper, folders->data + at);
    const char *named = NULL;
    json_t *value = NULL;
    json_object_foreach (keeper->survey->named, named, value) {
        for (const char *end = named; (end = strchr(end + 1, '/'));) {
            AUTO_FREE char *folder = xstrndup(named, (size_t)(end - named));
            if (paths_holding(keeper->survey->roots, folder))
                watch_path(keeper, folder);
        }
    }
    links_patrol_all(keeper);
}

static bool visit_written(void *data, const struct walk_entry *entry)
{
    if (is_known(data, entry) && entry->type == DT_REG)
        remask_guarded(data, entry);
    return false;
}

void patrol_event(struct keeper *keeper, const char *path, uint32_t events)
{
    bool guarded = json_object_get(keeper->survey->known, path);
    if (guarded && (events & (IN_DELETE | IN_MOVED_FROM)))
        json_object_set_new_nocheck(keeper->vacated, path, json_integer(clock_elapsed_ms()));
    if (guarded)
        vouch_for_last_copy(keeper, path);
    if (guarded && (events & IN_CLOSE_WRITE))
        (void)walk_from(&(struct walker){.visit = visit_written, .data = keeper}, path);
    if (events & (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE))
        patrol_path(keeper, path);
}

void patrol_again(struct keeper *keeper)
{
    json_auto_t *paths = json_copy(keeper->deferred);
    json_object_update(paths, keeper->suspects);
    if (keeper->last_pass)
        json_object_update(paths, keeper->adopted);
    json_object_clear(keeper->suspects);
    const char *path = NULL;
    json_t *value = NULL;
    json_object_foreach (paths, path, value) {
        patrol_path(keeper, path);
        if (json_number_at(keeper->deferred, path) + MS_PER_S < clock_elapsed_ms())
            json_object_del(keeper->deferred, path);
    }
}
