/*
 * Plans private copies of what editors, agents and git run unasked. They are writable, so that installers
 * such as husky do not fail, but nothing written to them reaches the host.
 */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/plan/plan.h"
#include "scrubber/plan/written.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define WHY "a private copy: it runs unasked outside"

static void pin(struct plan *plan, const char *path)
{
    const char *root = paths_holding(plan->survey.roots, path);
    struct mount *mount = root && !text_equal(path, root) ? mounts_covering(&plan->mounts, root) : NULL;
    if (!mount || mount->kind != MOUNT_BIND || !text_equal(mount->target, root))
        return;
    if (!mount->pins)
        mount->pins = json_object();
    json_object_set_new_nocheck(mount->pins, path_below(path, root), json_true());
}

void autorun_pin_parents(struct plan *plan, const char *path)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        AUTO_FREE char *folder = xstrndup(path, (size_t)(end - path));
        pin(plan, folder);
    }
}

static void guard_folder(struct plan *plan, const char *path, const struct stat *st)
{
    json_array_append_new(plan->survey.copies, json_bytes(path));
    mounts_add(&plan->mounts, MOUNT_TMPFS, path, NULL, MOUNT_WRITABLE, WHY)->mode =
        (st->st_mode & 0777) | S_IRWXU;
    /* Claude Code keeps whole checkouts here, whose work must last. */
    AUTO_FREE char *worktrees = path_join(path, "worktrees");
    struct stat inner;
    if (text_equal(path_name(path), ".claude") && stat_no_links(worktrees, &inner) == 0 &&
        S_ISDIR(inner.st_mode))
        mounts_add(&plan->mounts, MOUNT_BIND, worktrees, worktrees, MOUNT_WRITABLE | MOUNT_OWN,
                   "the workspace");
}

static void guard_file(struct plan *plan, const char *path, const struct stat *st)
{
    AUTO_BUF struct buf content = BUF(GUARDED_FILE_MAX);
    if (read_file_no_links(AT_FDCWD, path, &content) < 0) {
        if (errno == EFBIG && !plan->survey.oversized)
            plan->survey.oversized = xstrdup(path);
        buf_truncate(&content, 0);
    }
    struct mount *mount = mounts_add_file(&plan->mounts, path, buf_text(&content), content.len, WHY);
    mount->flags |= MOUNT_WRITABLE;
    mount->mode = st->st_mode & 0777;
}

void autorun_guard(struct plan *plan, const char *path)
{
    struct survey *survey = &plan->survey;
    struct stat st;
    if (json_object_get(survey->known, path) || !paths_holding(survey->roots, path) ||
        json_list_has(survey->roots, path) || survey_is_opened(plan, path) ||
        !mounts_show(&plan->mounts, path) || stat_no_links(path, &st) < 0)
        return;
    json_object_set_new_nocheck(survey->known, path, json_string(identity_at(AT_FDCWD, path).text));
    if (!text_equal(path_name(path), ".git"))
        json_array_append_new(plan->guarded, json_bytes(survey_shown(plan, path)));
    autorun_pin_parents(plan, path);
    if (json_object_get(survey->masks, path))
        return;
    if (S_ISDIR(st.st_mode)) {
        guard_folder(plan, path, &st);
        autorun_follow_hooks(plan, path);
    } else if (S_ISREG(st.st_mode)) {
        guard_file(plan, path, &st);
    } else if (S_ISLNK(st.st_mode)) {
        pin(plan, path);
        if (!text_equal(path_name(path), ".git"))
            autorun_guard_named(plan, path, text_equal(path_name(path), ".github") ? "hooks" : "");
    }
}

void autorun_guard_named(struct plan *plan, const char *base, const char *path)
{
    AUTO_FREE char *named = path_absolute(path, base);
    AUTO_FREE char *real = path_resolved(named);
    if (!paths_holding(plan->survey.roots, real) || paths_holding(plan->survey.covers, real) ||
        path_below(plan->workspace.root, real))
        return;
    json_object_set_new_nocheck(plan->survey.named, real, json_true());
    /* husky's hooks call the scripts one folder up. */
    AUTO_FREE char *parent = path_parent(real);
    autorun_guard(plan, text_ends_with(real, "/.husky/_") ? parent : real);
    json_auto_t *trail = text_equal(named, real) ? NULL : path_trail(named);
    JSON_EACH (step, trail)
        pin(plan, json_string_value(step));
}

static bool visit_hook(void *plan, const struct walk_entry *entry)
{
    if (entry->type == DT_LNK)
        autorun_guard_named(plan, entry->path, "");
    return false;
}

void autorun_follow_hooks(struct plan *plan, const char *hooks)
{
    if (walk_below(&(struct walker){.visit = visit_hook, .data = plan}, hooks) < 0)
        autorun_guard_named(plan, hooks, "");
}

static void follow(struct plan *plan, json_t *config, const char *folder, const char *checkout, int depth,
                   int *budget);

static void follow_file(struct plan *plan, const char *file, const char *checkout, int depth, int *budget)
{
    struct error ignored;
    if (depth > GIT_INCLUDE_DEPTH_MAX || --*budget < 0 || access(file, F_OK) < 0)
        return;
    AUTO_FREE char *real = path_resolved(file);
    AUTO_FREE char *folder = path_parent(file);
    json_auto_t *config = git_config_read(AT_FDCWD, real, &ignored);
    follow(plan, config, folder, checkout, depth + 1, budget);
}

static void follow(struct plan *plan, json_t *config, const char *folder, const char *checkout, int depth,
                   int *budget)
{
    JSON_EACH (entry, config) {
        const char *value = json_text_or(entry, "value", "");
        bool program = git_entry_is(entry, "core", NULL, "fsmonitor") && strchr(value, '/');
        if (checkout && value[0] && (program || git_entry_is(entry, "core", NULL, "hookspath")))
            autorun_guard_named(plan, checkout, value);
        if (!value[0] || !text_after(json_text_at(entry, "section"), "include") ||
            !text_equal(json_text_at(entry, "name"), "path"))
            continue;
        AUTO_FREE char *file = path_absolute(value, folder);
        autorun_guard_named(plan, folder, value);
        follow_file(plan, file, checkout, depth, budget);
    }
}

void autorun_follow_config(struct plan *plan, json_t *config, const char *folder, const char *checkout)
{
    int budget = GIT_INCLUDES_MAX;
    if (json_array_size(config) == 0)
        return;
    follow(plan, config, folder, checkout, 0, &budget);

    AUTO_FREE char *settings = xdg_folder("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *newer = path_join(settings, "git/config");
    AUTO_FREE char *older = path_join(plan->user.home, ".gitconfig");
    follow_file(plan, newer, checkout, 0, &budget);
    follow_file(plan, older, checkout, 0, &budget);
}
