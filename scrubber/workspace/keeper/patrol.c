/*
 * Looks at each entry that appears in the writable folders. The kernel does not say who made it, so the
 * host's new files are treated as the sandbox's are.
 */
#include "common/clock.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/state.h"
#include "scrubber/workspace/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Editors and git replace a file by removing it first. Later than this, it is a new file. */
#define REPLACEMENT_MS (2 * MS_PER_S)

static bool is_known(const struct keeper *keeper, const struct walk_entry *entry)
{
    const char *identity = json_text_at(keeper->survey->known, entry->path);
    return identity && text_equal(identity, identity_at(entry->folder, entry->name).text);
}

/* Only the host can replace a file that has a mount on it. */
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
    return true;
}

static bool is_guarded_part(const struct keeper *keeper, const char *path)
{
    return name_runs_unasked(path, path_name(path)) || json_object_get(keeper->survey->named, path);
}

/* Whether it lies in a folder that runs unasked, and that the sandbox has no private copy of. */
static bool lies_in_new_folder(const struct keeper *keeper, const char *path)
{
    const char *root = paths_holding(keeper->survey->roots, path);
    AUTO_FREE char *at = path_parent(path);
    for (char *end = NULL; root && strlen(at) > strlen(root) && (end = strrchr(at, '/')); *end = '\0') {
        if (text_ends_with(at, "/.claude/worktrees"))
            return false;
        if (is_guarded_part(keeper, at))
            return !text_equal(json_text_at(keeper->survey->known, at), identity_at(AT_FDCWD, at).text);
    }
    return false;
}

static bool leads_to_guarded(const struct keeper *keeper, const struct walk_entry *link)
{
    const char *named = NULL;
    json_t *value = NULL;
    json_object_foreach (keeper->survey->named, named, value)
        if (path_below(named, link->path))
            return true;
    return text_equal(link->name, ".github");
}

static bool is_planted(const struct keeper *keeper, const struct walk_entry *entry)
{
    return entry->type != DT_DIR &&
           (is_guarded_part(keeper, entry->path) || lies_in_new_folder(keeper, entry->path) ||
            (entry->type == DT_LNK && leads_to_guarded(keeper, entry)));
}

/* The common case, decided without a system call. */
static bool is_ordinary_file(const struct keeper *keeper, const struct walk_entry *entry)
{
    return !keeper->running && !keeper->last_pass && entry->type == DT_REG && entry->name[0] != '.' &&
           !text_equal(entry->name, "HEAD") && name_class_of(entry->path, entry->name, false) == NAME_PLAIN;
}

static bool visit(void *data, const struct walk_entry *entry)
{
    struct keeper *keeper = data;
    if (is_ordinary_file(keeper, entry))
        return false;
    bool in_git_dir = false;
    bool known = is_known(keeper, entry);
    if (known && json_list_has(keeper->survey->covers, entry->path))
        return false;
    if (!known && host_replaced(keeper, entry)) {
        remask_guarded(keeper, entry);
    } else if (!known && !survey_is_opened(keeper->plan, entry->path)) {
        if (is_planted(keeper, entry)) {
            quarantine_move(keeper, entry, "it would run unasked outside");
            return false;
        }
        /* What a private copy covers is out of the sandbox's reach. */
        in_git_dir = (strstr(entry->path, "/.claude/worktrees/") ||
                      !paths_holding(keeper->survey->copies, entry->path) ||
                      lies_in_new_folder(keeper, entry->path)) &&
                     adopt_inspect(keeper, entry);
    }
    remask_inspect(keeper, entry);
    if (entry->type != DT_DIR || remask_covers(keeper, entry))
        return false;
    return in_git_dir || !name_is_skipped(entry->name) || lies_in_new_folder(keeper, entry->path) ||
           leads_to_guarded(keeper, entry);
}

static void enter(void *keeper, int fd, const char *path)
{
    watch_folder(keeper, fd, path, OUTER, WATCH_USUAL);
}

/* git needs no right to list a folder in order to use a repository in it. */
static bool blocked(void *data, const struct walk_entry *entry, int code)
{
    struct keeper *keeper = data;
    if (code == EACCES)
        return folder_unlock(entry->folder, entry->name) == 0;
    if (code == ENAMETOOLONG)
        quarantine_move(keeper, entry, "it lies too deep to be searched");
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
