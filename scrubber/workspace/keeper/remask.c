/* A mount over a file is lost when the host replaces that file. This puts it back, and masks new secrets. */
#include "common/clock.h"
#include "common/io.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "scrubber/git/layout.h"
#include "scrubber/sandbox/tree.h"
#include "scrubber/workspace/keeper/mirror.h"
#include "scrubber/workspace/names.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#define BIND_WAIT_MS 5
#define SAVED_SINGLY_MAX 64

/* Whether the sandbox reaches the host's own file at this path. */
static bool is_bare(const struct keeper *keeper, const struct walk_entry *entry)
{
    AUTO_CLOSE int inner =
        open_no_links(keeper->sandbox[HANDLE_ROOT], entry->path + 1, O_PATH | O_NOFOLLOW, 0);
    struct stat inside;
    struct stat outside;
    return inner >= 0 && fstat(inner, &inside) == 0 &&
           fstatat(entry->folder, entry->name, &outside, AT_SYMLINK_NOFOLLOW) == 0 &&
           inside.st_dev == outside.st_dev && inside.st_ino == outside.st_ino;
}

bool remask_covers(const struct keeper *keeper, const struct walk_entry *entry)
{
    return json_object_get(keeper->survey->masks, entry->path) && !is_bare(keeper, entry);
}

/* From a child, since there is no way back out of a user namespace. */
static void mount_inside(struct keeper *keeper, struct mount *mount)
{
    const struct user *user = &keeper->plan->user;
    pid_t child = fork();
    if (child == 0) {
        bool done = setns(keeper->sandbox[HANDLE_USER_NS], CLONE_NEWUSER) == 0 &&
                    setns(keeper->sandbox[HANDLE_MOUNT_NS], CLONE_NEWNS) == 0 &&
                    setresgid(user->gid, user->gid, user->gid) == 0 &&
                    setresuid(user->uid, user->uid, user->uid) == 0 &&
                    (tree_add_late(mount) == 0 || errno == ENOENT || errno == ENOTDIR || errno == ELOOP);
        _exit(done ? 0 : 1);
    }
    if (child < 0 || process_wait(child) != 0)
        keeper_fail(keeper, "cannot cover %s in the sandbox; start the run again", mount->target);
}

static void put_mask(struct keeper *keeper, const char *path, const json_t *mask)
{
    struct mounts mounts = {0};
    const char *content = json_text_or(mask, "content", "");
    mount_inside(keeper, json_flag_at(mask, "folder")
                             ? mounts_add(&mounts, MOUNT_TMPFS, path, NULL, 0, "")
                             : mounts_add_file(&mounts, path, content, strlen(content), ""));
    mounts_clear(&mounts);
}

void remask_exclude(struct keeper *keeper, const char *path)
{
    struct error ignored;
    AUTO_FREE char *checkout = checkout_holding(keeper->plan, path);
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    if (!checkout || git_locate(checkout, &git_dir, &common_dir, &ignored) < 0 || !common_dir)
        return;
    json_object_set_new_nocheck(
        keeper->mask_homes, path,
        json_pack("[o o]", json_bytes(git_dir), json_bytes(path_below(path, checkout))));
    AUTO_BUF struct buf line = BUF(2 * PATH_MAX + 2);
    for (const char *at = path + strlen(checkout); *at; at++)
        buf_printf(&line, strchr("*?[\\ ", *at) ? "\\%c" : "%c", *at == '\n' ? '?' : *at);
    if (!json_object_get(keeper->excluded, common_dir))
        json_object_set_new_nocheck(keeper->excluded, common_dir, json_object());
    json_object_set_new_nocheck(json_object_get(keeper->excluded, common_dir), buf_text(&line), json_true());
}

void remask_save(struct keeper *keeper)
{
    if (!keeper->unsaved)
        return;
    keeper->unsaved = false;
    struct error error;
    if (workspace_save(&keeper->plan->workspace, &error) < 0)
        keeper_fail(keeper, "%s", error.text);
    const char *git_dir = NULL;
    json_t *lines = NULL;
    json_object_foreach (keeper->excluded, git_dir, lines)
        mirrors_carry(keeper, git_dir, "info/exclude");
}

/* A server in the sandbox may listen in the workspace. The file appears a moment before the kernel lists it.
 */
static bool is_sandbox_socket(const struct keeper *keeper, const char *name)
{
    AUTO_CLOSE int host = open("/proc/net/unix", O_RDONLY | O_CLOEXEC);
    for (int tries = 2; tries > 0 && !sockets_table_has(host, name); tries--)
        if (sockets_table_has(keeper->sandbox[HANDLE_SOCKETS], name) || poll(NULL, 0, BIND_WAIT_MS) != 0)
            return true;
    return false;
}

/* A checkout writes its files before the index that tracks them. */
static bool awaits_index(struct keeper *keeper, const char *path)
{
    struct error ignored;
    AUTO_FREE char *checkout = checkout_holding(keeper->plan, path);
    AUTO_FREE char *git_dir = NULL;
    AUTO_FREE char *common_dir = NULL;
    if (!checkout || json_object_get(keeper->survey->once, path) ||
        git_locate(checkout, &git_dir, &common_dir, &ignored) < 0 || !git_dir)
        return false;
    AUTO_FREE char *lock = path_join(git_dir, "index.lock");
    AUTO_CLOSE int inner = open_no_links(keeper->sandbox[HANDLE_ROOT], lock + 1, O_PATH, 0);
    bool busy = inner >= 0 || access(lock, F_OK) == 0;
    mirrors_carry(keeper, git_dir, "index");
    return busy && patrol_defers(keeper, path);
}

static void remember(struct keeper *keeper, const struct walk_entry *entry, json_t *mask)
{
    secret_remember(keeper->plan, entry, json_incref(mask));
    if (json_object_size(keeper->survey->masks) > SURVEY_COVERS_MAX)
        keeper_fail(keeper, "more than %d files here need hiding; make them in /tmp, or in a build folder",
                    SURVEY_COVERS_MAX);
    remask_exclude(keeper, entry->path);
    keeper->unsaved = true;
    /* Each save writes them all, so many are saved only once for each batch of events. */
    if (json_object_size(keeper->survey->masks) <= SAVED_SINGLY_MAX)
        remask_save(keeper);
}

/* A file that can be written is about to be, and is best masked before that. */
static bool may_be_mount_point(const struct keeper *keeper, const struct walk_entry *entry)
{
    struct stat st;
    if (json_object_get(keeper->survey->masks, entry->path))
        return false;
    if (entry->type == DT_DIR)
        return name_class_of(entry->path, entry->name, true) == NAME_SECRET;
    return fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0 && !(st.st_mode & S_IWUSR);
}

void remask_inspect(struct keeper *keeper, const struct walk_entry *entry)
{
    /* The run has been stopped for that. */
    if (json_object_size(keeper->survey->masks) > SURVEY_COVERS_MAX)
        return;
    json_auto_t *mask = secret_mask_for(keeper->plan, entry, false);
    if (!mask)
        return;
    /* Before there is a sandbox to look into. */
    if (keeper->sandbox[HANDLE_ROOT] < 0) {
        if (!json_object_get(keeper->survey->masks, entry->path))
            json_object_set_new_nocheck(keeper->deferred, entry->path, json_integer(clock_elapsed_ms()));
        return;
    }
    if (entry->type == DT_SOCK ? keeper->last_pass || is_sandbox_socket(keeper, entry->name)
                               : awaits_index(keeper, entry->path))
        return;
    /* The deadline of a file that runs unasked is the patrol's, and must not start again. */
    if (!json_object_get(keeper->suspects, entry->path))
        json_object_del(keeper->deferred, entry->path);
    if (entry->type != DT_SOCK && secret_is_tracked(keeper->plan, entry->path))
        return;
    if (may_be_mount_point(keeper, entry) && patrol_spares_empty(keeper, entry))
        return;
    if (is_bare(keeper, entry)) {
        dotenv_let_through(keeper->plan, entry->path, mask);
        if (!keeper->last_pass)
            put_mask(keeper, entry->path, mask);
        report(keeper, "masked", entry->path,
               "it appeared or was replaced during the run, and was possibly read");
    }
    remember(keeper, entry, mask);
}

/* For a file that could not be read, for the reason in errno: it must be covered all the same. */
static void take_last_copy(struct keeper *keeper, const char *path, struct buf *content)
{
    AUTO_FREE char *reason =
        errno == EFBIG
            ? xasprintf("it " TOO_LARGE_TO_COPY, GUARDED_FILE_MAX / MIB, GUARDED_FILE_REMEDY)
            : xasprintf("it cannot be copied for the sandbox: %s; make it readable", strerror(errno));
    const struct mount *last = mounts_covering(&keeper->plan->mounts, path);
    buf_clear(content);
    *content = BUF(GUARDED_FILE_MAX);
    if (last && last->kind == MOUNT_FILE)
        buf_add(content, buf_text(&last->content), last->content.len);
    report(keeper, "skipped", path, reason);
}

void remask_guarded(struct keeper *keeper, const struct walk_entry *entry)
{
    AUTO_BUF struct buf content = BUF(GUARDED_FILE_MAX);
    struct stat st;
    json_object_set_new_nocheck(keeper->survey->known, entry->path,
                                json_string(identity_at(entry->folder, entry->name).text));
    json_auto_t *mask = secret_mask_for(keeper->plan, entry, true);
    if (mask || keeper->last_pass || !keeper->running ||
        fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (read_file_no_links(entry->folder, entry->name, &content) < 0) {
        if (errno == ENOENT)
            return;
        take_last_copy(keeper, entry->path, &content);
        /* The copy that is in place may hold changes, which are kept at the end. */
        if (!is_bare(keeper, entry))
            return;
    }
    struct mount *mount =
        mounts_add_file(&keeper->plan->mounts, entry->path, buf_text(&content), content.len, "");
    mount->flags |= MOUNT_WRITABLE;
    mount->mode = st.st_mode & 0777;
    if (!is_bare(keeper, entry)) {
        AUTO_CLOSE int copy =
            open_no_links(keeper->sandbox[HANDLE_ROOT], entry->path + 1, O_WRONLY | O_NONBLOCK | O_NOCTTY, 0);
        struct stat own;
        if (fstat(copy, &own) == 0 && own.st_dev != st.st_dev && ftruncate(copy, 0) == 0)
            (void)write_all(copy, content.data, content.len);
        return;
    }
    mount_inside(keeper, mount);
    report(keeper, "guarded", entry->path,
           "it was replaced during the run, and was open to the sandbox for a moment");
}

static bool differs_inside(const struct keeper *keeper, const char *path, const struct buf *given)
{
    AUTO_BUF struct buf inner = BUF(GUARDED_FILE_MAX);
    if (read_file_no_links(keeper->sandbox[HANDLE_ROOT], path + 1, &inner) < 0)
        return errno == EFBIG;
    return inner.len != given->len || memcmp(buf_text(&inner), buf_text(given), inner.len) != 0;
}

void remask_keep_changes(struct keeper *keeper)
{
    const char *path = NULL;
    json_t *identity = NULL;
    json_object_foreach (keeper->survey->known, path, identity) {
        const struct mount *mount = mounts_covering(&keeper->plan->mounts, path);
        if (mount && mount->kind == MOUNT_FILE && (mount->flags & MOUNT_WRITABLE) &&
            !json_object_get(keeper->survey->masks, path) &&
            text_equal(json_string_value(identity), identity_at(AT_FDCWD, path).text) &&
            differs_inside(keeper, path, &mount->content))
            quarantine_keep_inner(keeper, path, "it was changed inside, and runs unasked outside");
    }
}
