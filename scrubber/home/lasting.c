/* The lasting home, and the one login file that is kept for each agent. */
#include "common/digest.h"
#include "common/io.h"
#include "common/path.h"
#include "common/remove.h"
#include "common/text.h"
#include "common/wire.h"
#include "scrubber/home/home.h"
#include "scrubber/plan/written.h"
#include "scrubber/settings/clean.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LOGINS "logins"
#define LOGIN_MAX (256 * KIB)
#define MERGED_MAX (64 * MIB)

char *state_path(const char *below)
{
    AUTO_FREE char *named = state_folder();
    AUTO_FREE char *state = path_resolved(named);
    return path_join(state, below);
}

/* Root's sandbox needs its home's ownership mapped, which a container's own file system cannot do. */
static bool can_last(const struct plan *plan)
{
    AUTO_FREE char *at = state_path("");
    struct statfs fs = {0};
    while (plan->user.is_root && statfs(at, &fs) < 0 && at[1]) {
        AUTO_FREE char *child = TAKE(at);
        at = path_parent(child);
    }
    return fs.f_type != OVERLAYFS_SUPER_MAGIC && fs.f_type != NFS_SUPER_MAGIC;
}

static void add_login(struct plan *plan, const json_t *profile)
{
    AUTO_FREE char *below = path_join(LOGINS, json_text_at(profile, "name"));
    AUTO_FREE char *kept = state_path(below);
    AUTO_FREE char *target = path_join(plan->user.home, json_text_at(profile, "login"));
    bool present = access(kept, F_OK) == 0;
    /* One file for all of an agent's runs, not a copy each: its refresh token changes as it is used. */
    if (present)
        mounts_add(&plan->mounts, MOUNT_BIND, target, kept, MOUNT_WRITABLE | MOUNT_OWN | MOUNT_FROM_STATE,
                   "the agent's login");
    json_array_append_new(json_list_made(plan->home, "logins"),
                          json_pack("{sO sO so sb}", "agent", json_object_get(profile, "name"), "path",
                                    json_object_get(profile, "login"), "kept", json_bytes(kept), "present",
                                    present));
}

int plan_home(struct plan *plan, UNUSED struct error *error)
{
    if (!can_last(plan)) {
        plan_notice(plan,
                    "the home inside will not last: for root, XDG_STATE_HOME must be on ext4, XFS or Btrfs");
        return 0;
    }
    AUTO_BUF struct buf repos = BUF(MIB);
    (void)json_add_line(&repos, plan->repos);
    AUTO_FREE char *below =
        xasprintf("%s/home-%.12s", plan->workspace.state, digest_of(repos.data, repos.len).hex);
    AUTO_FREE char *source = state_path(below);
    json_object_set_new(plan->home, "state", json_string(below));
    mounts_add(&plan->mounts, MOUNT_BIND, plan->user.home, source,
               MOUNT_WRITABLE | MOUNT_OWN | MOUNT_SCRATCH | MOUNT_FROM_STATE, "this workspace's own home");
    JSON_EACH (profile, plan->profiles)
        if (json_text_at(profile, "login"))
            add_login(plan, profile);
    return 0;
}

/* The old home is kept until the next time, since it may hold a conversation, or a run. */
static int start_afresh(const struct plan *plan, struct error *error)
{
    AUTO_CLOSE int folder = state_open(plan->workspace.state, error);
    const char *name = path_name(json_text_at(plan->home, "state"));
    AUTO_FREE char *previous = xasprintf("%s.previous", name);
    if (folder < 0)
        return -1;

    if (remove_tree(folder, previous) < 0 ||
        (renameat(folder, name, folder, previous) < 0 && errno != ENOENT))
        return fail_errno(error, "cannot put this workspace's old home aside");
    return 0;
}

static void merge_settings(int home, const char *path, json_t *values)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = open_made_folder(home, parent, 0700);
    json_auto_t *old = json_read_file(folder, path_name(path), MERGED_MAX);
    json_auto_t *merged = old ? json_copy(old) : json_object();
    json_object_update(merged, values);
    if (!json_equal(merged, old) && json_write_file(folder, path_name(path), merged) < 0)
        say("cannot carry ~/%s in: %s; try --fresh", path, strerror(errno));
}

int home_commit(struct plan *plan, struct error *error)
{
    const char *below = json_text_at(plan->home, "state");
    if (!below)
        return 0;
    if (json_flag_at(plan->options, "fresh") && start_afresh(plan, error) < 0)
        return -1;
    AUTO_CLOSE int home = state_open(below, error);
    struct stat st;
    if (home < 0)
        return -1;
    /* The last sandbox may have locked the door behind it. */
    AUTO_FREE char *path = state_path(below);
    if (fstat(home, &st) < 0 || ((st.st_mode & 07777) != 0700 && chmod(path, 0700) < 0))
        return fail_errno(error, "cannot use %s", path);

    JSON_EACH (login, json_object_get(plan->home, "logins")) {
        /* An empty one is the place where a login, since removed, was mounted. */
        AUTO_FREE char *parent = path_parent(json_text_at(login, "path"));
        AUTO_CLOSE int folder = open_no_links(home, parent[0] ? parent : ".", O_PATH | O_DIRECTORY, 0);
        const char *name = path_name(json_text_at(login, "path"));
        if (!json_flag_at(login, "present") && fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
            st.st_size == 0)
            (void)unlinkat(folder, name, 0);
    }
    const char *file = NULL;
    json_t *values = NULL;
    json_object_foreach (json_object_get(plan->home, "merges"), file, values)
        merge_settings(home, file, values);
    return 0;
}

static void collect_login(const char *home, const json_t *login)
{
    AUTO_FREE char *path = path_join(home, json_text_at(login, "path"));
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = open_no_links(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
    AUTO_BUF struct buf content = BUF(LOGIN_MAX);
    if (read_file_no_links(folder, path_name(path), &content) < 0 || content.len == 0)
        return;
    struct error error;
    AUTO_CLOSE int logins = state_open(LOGINS, &error);
    if (logins < 0 ||
        create_file_durably(logins, json_text_at(login, "agent"), content.data, content.len) < 0)
        return;
    (void)unlinkat(folder, path_name(path), 0);
    say("kept the login of %s for all its later runs; to sign out, delete %s", json_text_at(login, "agent"),
        json_text_at(login, "kept"));
}

void home_collect_logins(const struct plan *plan)
{
    JSON_EACH (login, json_object_get(plan->home, "logins")) {
        AUTO_FREE char *home = state_path(json_text_at(plan->home, "state"));
        if (!json_flag_at(login, "present"))
            collect_login(home, login);
    }
}

bool home_read_host_file(const struct plan *plan, const char *path, struct buf *content)
{
    return path && path[0] == '/' && access(path, R_OK) == 0 &&
           !reached_through_written(path, plan->writable) && read_file(AT_FDCWD, path, content) == 0;
}

const char *home_add_setting(struct plan *plan, const char *in_home, const char *text)
{
    /* Behind a link, not under a mount, so that a program can replace the file by rename. */
    AUTO_FREE char *real = path_join(INSIDE_FOLDER "/home", in_home);
    AUTO_FREE char *link = path_join(plan->user.home, in_home);
    const struct mount *asked_for = mounts_covering(&plan->mounts, link);
    if (!asked_for || (asked_for->flags & MOUNT_SCRATCH))
        mounts_add(&plan->mounts, MOUNT_LINK, link, real, MOUNT_OPTIONAL, "settings, cleaned");
    return mounts_add_file(&plan->mounts, real, text, strlen(text), "settings, cleaned")->target;
}
