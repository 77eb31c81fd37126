/*
 * Plans a private stand-in for each git folder. Only the objects and the refs of the real one are mounted in
 * it. A mount over config and hooks alone would be lost at the host's next `git config`.
 */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/git/layout.h"
#include "scrubber/plan/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define WHY "git's folder"
#define ALTERNATES_MAX (64 * KIB)

const char *const git_shared_folders[] = {"objects", "refs", "reftable", "lfs", NULL};

static void add_repo(struct plan *plan, const char *git_dir, enum repo_role role, const char *checkout);

static mode_t type_at(int folder, const char *name)
{
    struct stat st;
    return fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ? 0 : st.st_mode & S_IFMT;
}

bool looks_like_git_dir(int folder)
{
    return type_at(folder, "HEAD") &&
           (type_at(folder, "commondir") || (type_at(folder, "objects") && type_at(folder, "refs")));
}

size_t git_hash_len(const json_t *config)
{
    return text_equal(git_config_get(config, "extensions", NULL, "objectformat"), "sha256") ? 32 : 20;
}

static void share_data(struct plan *plan, int folder, const char *git_dir)
{
    STRV_EACH (name, git_shared_folders) {
        AUTO_FREE char *path = path_join(git_dir, name);
        mode_t type = type_at(folder, name);
        if (type == S_IFDIR)
            mounts_add(&plan->mounts, MOUNT_BIND, path, path, MOUNT_WRITABLE | MOUNT_OWN, WHY);
        else if (type)
            plan_notice(
                plan,
                "%s is not a plain folder, and stint follows no link there; git will not find it inside",
                path);
    }
    if (type_at(folder, "objects") != S_IFDIR)
        return;
    AUTO_FREE char *info = path_join(git_dir, "objects/info");
    AUTO_FREE char *alternates = path_join(info, "alternates");
    AUTO_BUF struct buf text = BUF(ALTERNATES_MAX);
    mounts_add(&plan->mounts, MOUNT_TMPFS, info, NULL, MOUNT_WRITABLE, WHY);
    if (read_file_no_links(AT_FDCWD, alternates, &text) < 0) {
        if (errno == EFBIG)
            plan_notice(plan,
                        "%s is over %zu KiB, so git inside will miss the objects that it names; shorten it",
                        alternates, ALTERNATES_MAX / KIB);
    } else if (text.len > 0) {
        mounts_add_file(&plan->mounts, alternates, text.data, text.len, WHY);
        buf_truncate(&text, strcspn(text.data, "\n"));
        if (text.data[0] == '/' && !mounts_show(&plan->mounts, text.data))
            plan_notice(plan,
                        "this repository borrows objects from %s; if git misses them, add that with --read",
                        text.data);
    }
}

static void note_repo(struct plan *plan, const char *git_dir, enum repo_role role, size_t hash_len)
{
    json_object_set_new_nocheck(plan->survey.repos, git_dir,
                                json_pack("{si si}", "role", role, "hash_len", (int)hash_len));
}

/* The sandbox gets a copy of a .git file, which would otherwise be a way to name another git folder. */
static void freeze_pointer(struct plan *plan, const char *checkout)
{
    AUTO_FREE char *dot_git = path_join(checkout, ".git");
    struct stat st;
    if (stat_no_links(dot_git, &st) == 0 && !S_ISDIR(st.st_mode))
        autorun_guard(plan, dot_git);
}

static bool visit_module(void *plan, const struct walk_entry *entry)
{
    AUTO_CLOSE int folder = entry->type == DT_DIR ? open_no_links(entry->folder, entry->name, O_PATH, 0) : -1;
    if (folder < 0 || !looks_like_git_dir(folder))
        return true;
    add_repo(plan, entry->path, REPO_WHOLE, NULL);
    return false;
}

static void follow_own_settings(struct plan *plan, const char *git_dir, const char *checkout)
{
    struct error ignored;
    AUTO_FREE char *file = path_join(git_dir, "config.worktree");
    AUTO_FREE char *modules = path_join(git_dir, "modules");
    json_auto_t *config = git_config_read(AT_FDCWD, file, &ignored);
    autorun_follow_config(plan, config, git_dir, checkout);
    (void)walk_below(&(struct walker){.visit = visit_module, .data = plan}, modules);
}

static void add_worktrees(struct plan *plan, int folder, const char *common_dir, json_t *config)
{
    AUTO_LISTING DIR *listing = open_listing(folder, "worktrees");
    for (const struct dirent *entry = NULL; (entry = next_entry(listing));) {
        AUTO_FREE char *git_dir = xasprintf("%s/worktrees/%s", common_dir, entry->d_name);
        AUTO_FREE char *dot_git = git_read_pointer(git_dir, "gitdir", "");
        AUTO_FREE char *checkout = dot_git ? path_parent(dot_git) : NULL;
        bool own = checkout && paths_holding(plan->survey.roots, checkout);
        if (checkout)
            note_repo(plan, git_dir, own ? REPO_WORKTREE : REPO_FOREIGN, git_hash_len(config));
        if (!own)
            continue;
        freeze_pointer(plan, checkout);
        autorun_follow_config(plan, config, common_dir, checkout);
        follow_own_settings(plan, git_dir, checkout);
    }
}

static void add_repo(struct plan *plan, const char *git_dir, enum repo_role role, const char *checkout)
{
    struct error ignored;
    AUTO_CLOSE int folder = open_no_links(AT_FDCWD, git_dir, O_PATH | O_DIRECTORY, 0);
    if (folder < 0 || json_object_get(plan->survey.repos, git_dir))
        return;
    json_auto_t *config = git_config_read(folder, "config", &ignored);
    const char *worktree = checkout ? NULL : git_config_get(config, "core", NULL, "worktree");
    AUTO_FREE char *named = worktree ? path_absolute(worktree, git_dir) : NULL;
    AUTO_FREE char *found = named ? path_resolved(named) : NULL;
    checkout = checkout ? checkout : found;
    note_repo(plan, git_dir, role, git_hash_len(config));
    share_data(plan, folder, git_dir);
    add_worktrees(plan, folder, git_dir, config);

    AUTO_FREE char *hooks = path_join(git_dir, "hooks");
    autorun_follow_hooks(plan, hooks);
    if (role == REPO_COMMON)
        return;
    if (checkout) {
        freeze_pointer(plan, checkout);
        autorun_follow_config(plan, config, git_dir, checkout);
    }
    follow_own_settings(plan, git_dir, checkout);
}

static void cover(struct plan *plan, const char *git_dir, enum repo_role role, const char *checkout)
{
    if (paths_holding(plan->survey.covers, git_dir))
        return;
    json_array_append_new(plan->survey.covers, json_bytes(git_dir));
    json_object_set_new_nocheck(plan->survey.known, git_dir,
                                json_string(identity_at(AT_FDCWD, git_dir).text));
    mounts_add(&plan->mounts, MOUNT_TMPFS, git_dir, NULL, MOUNT_WRITABLE, WHY);
    autorun_pin_parents(plan, git_dir);
    add_repo(plan, git_dir, role, checkout);
}

void repos_cover_workspace(struct plan *plan)
{
    const struct workspace *workspace = &plan->workspace;
    if (!workspace->git_dir)
        return;
    bool linked = !text_equal(workspace->git_dir, workspace->common_dir);
    AUTO_FREE char *main_checkout = path_parent(workspace->common_dir);
    if (linked && !paths_holding(plan->survey.roots, main_checkout))
        cover(plan, workspace->common_dir, REPO_COMMON, NULL);
    else
        cover(plan, workspace->common_dir, REPO_WHOLE, linked ? main_checkout : workspace->root);
}

void repos_cover_nested(struct plan *plan, const struct walk_entry *dot_git)
{
    AUTO_FREE char *checkout = path_parent(dot_git->path);
    if (paths_holding(plan->survey.copies, checkout) && !strstr(checkout, "/.claude/worktrees/"))
        return;
    if (dot_git->type == DT_DIR) {
        cover(plan, dot_git->path, REPO_WHOLE, checkout);
        return;
    }
    /* A folder that it names outside the writable ones is none of this run's business. */
    AUTO_FREE char *named = dot_git->type == DT_LNK ? path_resolved(dot_git->path)
                                                    : git_read_pointer(checkout, ".git", "gitdir: ");
    AUTO_CLOSE int folder = named ? open_no_links(AT_FDCWD, named, O_PATH | O_DIRECTORY, 0) : -1;
    if (folder >= 0 && looks_like_git_dir(folder) && paths_holding(plan->survey.roots, named) &&
        !path_below(checkout, named) && !strstr(named, "/.git/"))
        cover(plan, named, REPO_WHOLE, checkout);
    autorun_guard(plan, dot_git->path);
}
