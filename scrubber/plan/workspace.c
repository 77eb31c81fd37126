#include "scrubber/plan/workspace.h"

#include "common/digest.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/layout.h"
#include "scrubber/plan/written.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORD "workspace.json"
#define RECORD_MAX (16 * MIB)

/* The search stops below the home, which may be a repository of dotfiles, and skips other users' plants. */
static char *find_root(const char *cwd, const char *home)
{
    AUTO_FREE char *at = xstrdup(cwd);
    while (!path_below(home, at)) {
        AUTO_FREE char *dot_git = path_join(at, ".git");
        struct stat st;
        if (lstat(dot_git, &st) == 0 && (st.st_uid == geteuid() || geteuid() == 0))
            return TAKE(at);
        AUTO_FREE char *child = TAKE(at);
        at = path_parent(child);
    }
    return xstrdup(cwd);
}

static json_t *read_record(const char *folder, struct error *error)
{
    AUTO_FREE char *named = state_folder();
    AUTO_FREE char *state = path_resolved(named);
    AUTO_FREE char *path = xasprintf("%s/%s/" RECORD, state, folder);
    json_auto_t *record = json_read_file(AT_FDCWD, path, RECORD_MAX);
    if (!record && (errno == ENOENT || errno == ENOTDIR))
        return json_object();
    if (!record)
        error_set(error, "cannot read %s: %s; remove it, then run `stint pin`", path, strerror(errno));
    else if (json_number_at(record, "v") != WORKSPACE_RECORD_VERSION)
        error_set(error, "%s was written by a newer stint; upgrade this one", path);
    else
        return TAKE(record);
    return NULL;
}

static char *state_of(const char *root)
{
    return xasprintf("workspaces/%.32s", digest_of_text(root).hex);
}

/* A linked worktree shares its main checkout's remotes, and so its pins. */
static void inherit_pins(struct workspace *workspace)
{
    if (!workspace->git_dir || text_equal(workspace->git_dir, workspace->common_dir) ||
        json_object_get(workspace->record, "origin"))
        return;
    struct error ignored;
    AUTO_FREE char *checkout = path_parent(workspace->common_dir);
    AUTO_FREE char *state = state_of(checkout);
    json_auto_t *record =
        text_equal(path_name(workspace->common_dir), ".git") ? read_record(state, &ignored) : NULL;
    STRV_EACH (remote, ((const char *const[]){"origin", "upstream", NULL}))
        json_object_set(workspace->record, remote, json_object_get(record, remote));
}

int workspace_find(struct workspace *workspace, const char *home, struct error *error)
{
    workspace->cwd = getcwd(NULL, 0);
    if (!workspace->cwd || workspace->cwd[0] != '/')
        return fail_errno(error, "cannot tell the current folder");
    workspace->root = find_root(workspace->cwd, home);
    workspace->state = state_of(workspace->root);
    if (git_locate(workspace->root, &workspace->git_dir, &workspace->common_dir, error) < 0)
        return -1;
    /* Before the record is read: see plan_commit. */
    workspace->written =
        written_holds(workspace->root) || (workspace->common_dir && written_holds(workspace->common_dir));
    workspace->stored = read_record(workspace->state, error);
    workspace->record = json_deep_copy(workspace->stored);
    inherit_pins(workspace);
    return workspace->stored ? 0 : -1;
}

static void apply_changes(const struct workspace *workspace, json_t *latest)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (workspace->stored, key, value)
        if (!json_object_get(workspace->record, key))
            json_object_del(latest, key);
    json_object_foreach (workspace->record, key, value)
        if (!json_equal(value, json_object_get(workspace->stored, key)))
            json_object_set(latest, key, value);
}

int workspace_save(struct workspace *workspace, struct error *error)
{
    if (json_equal(workspace->record, workspace->stored))
        return 0;
    AUTO_CLOSE int folder = state_lock(workspace->state, error);
    if (folder < 0)
        return -1;
    json_auto_t *latest = read_record(workspace->state, error);
    if (!latest)
        return -1;
    json_object_set_new(latest, "v", json_integer(WORKSPACE_RECORD_VERSION));
    json_object_set_new(latest, "path", json_printable(workspace->root));
    apply_changes(workspace, latest);
    if (json_write_file(folder, RECORD, latest) < 0)
        return fail_errno(error, "cannot write the workspace's record in the state folder");
    json_decref(workspace->stored);
    workspace->stored = json_deep_copy(workspace->record);
    return 0;
}

void workspace_clear(struct workspace *workspace)
{
    free(workspace->cwd);
    free(workspace->root);
    free(workspace->git_dir);
    free(workspace->common_dir);
    free(workspace->state);
    json_decref(workspace->record);
    json_decref(workspace->stored);
    *workspace = (struct workspace){0};
}
