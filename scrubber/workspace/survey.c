#include "scrubber/workspace/survey.h"

#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"
#include "scrubber/workspace/names.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FOLDERS_MAX (256 * MIB)

const char *paths_holding(json_t *paths, const char *path)
{
    JSON_EACH (folder, paths)
        if (path_below(path, json_string_value(folder)))
            return json_string_value(folder);
    return NULL;
}

const char *survey_shown(const struct plan *plan, const char *path)
{
    const char *relative = path_below(path, plan->workspace.root);
    return relative && relative[0] ? relative : path;
}

bool survey_precedes(const struct survey *survey, const struct stat *st)
{
    return st->st_ctim.tv_sec != survey->began.tv_sec ? st->st_ctim.tv_sec > survey->began.tv_sec
                                                      : st->st_ctim.tv_nsec >= survey->began.tv_nsec;
}

/* Outside the workspace, a --write path is as a rule another project, which is guarded like this one. */
static bool opens(const struct plan *plan, const char *written)
{
    const char *root = plan->workspace.root;
    if (path_below(root, written))
        return false;
    return path_below(written, root) ||
           (name_runs_unasked(written, path_name(written)) && !json_list_has(plan->survey.roots, written));
}

bool survey_is_opened(const struct plan *plan, const char *path)
{
    JSON_EACH (folder, plan->writable)
        if (path_below(path, json_string_value(folder)) && opens(plan, json_string_value(folder)))
            return true;
    return false;
}

const char *survey_why_hidden(const struct plan *plan, const char *path)
{
    AUTO_FREE char *at = xstrdup(path);
    for (char *end = at + strlen(at); end; end = strrchr(at, '/')) {
        *end = '\0';
        if (json_object_get(plan->survey.masks, at))
            return json_text_at(json_object_get(plan->survey.masks, at), "why");
    }
    return NULL;
}

/* A git folder without a checkout runs its hooks, and what its config names, all the same. */
static void guard_bare_repository(struct plan *plan, const struct walk_entry *head)
{
    static const char *const controls[] = {"config", "config.worktree", "commondir", "hooks", NULL};
    AUTO_FREE char *folder = path_parent(head->path);
    if (!looks_like_git_dir(head->folder))
        return;
    json_object_set_new_nocheck(plan->survey.known, folder, json_string(identity_at(head->folder, ".").text));
    STRV_EACH (name, controls)
        autorun_guard_named(plan, folder, name);
}

static bool visit_link_target(void *plan, const struct walk_entry *entry)
{
    if (entry->type == DT_REG && !secret_is_tracked(plan, entry->path))
        secret_remember(plan, entry, secret_mask("a link with the name of a secret leads to it", false));
    return false;
}

static void hide_link_target(struct plan *plan, const char *link)
{
    AUTO_FREE char *target = path_resolved(link);
    if (path_below(target, plan->workspace.root) && !paths_holding(plan->survey.covers, target))
        (void)walk_from(&(struct walker){.visit = visit_link_target, .data = plan}, target);
}

static bool is_overfull(const struct survey *survey)
{
    return json_object_size(survey->masks) + json_object_size(survey->known) > SURVEY_COVERS_MAX;
}

/* The command might get in where the walk cannot: it can change the mode of the user's folders. */
static bool blocked(void *data, const struct walk_entry *entry, int code)
{
    struct plan *plan = data;
    struct stat st;
    if (code == EACCES && fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        st.st_uid != geteuid() && faccessat(entry->folder, entry->name, X_OK, 0) < 0)
        return false;
    if (code == ENAMETOOLONG && !plan->survey.incomplete)
        plan_notice(plan, "hid a folder, since " WALK_TOO_DEEP "; move it up: %s",
                    survey_shown(plan, entry->path));
    plan->survey.incomplete = true;
    json_object_set_new_nocheck(plan->survey.masks, entry->path,
                                secret_mask("it cannot be searched for secrets", true));
    return false;
}

static bool policy_hides_in_skipped(const struct plan *plan, const char *path)
{
    JSON_EACH (item, policy_get(plan->policy, "sandbox", "hide")) {
        const char *pattern = json_string_value(item);
        if (path_has_part(pattern, name_is_skipped) && pattern_hides(pattern, survey_shown(plan, path)))
            return true;
    }
    return false;
}

static bool visit_skipped(void *data, const struct walk_entry *entry)
{
    struct plan *plan = data;
    if (is_overfull(&plan->survey) || text_equal(entry->name, ".git"))
        return false;
    json_t *mask = policy_hides_in_skipped(plan, entry->path) ? secret_mask_for(plan, entry, true) : NULL;
    if (mask)
        secret_remember(plan, entry, mask);
    return !mask;
}

/* A dependency or build folder is searched only for the patterns of sandbox.hide that spell out its name. */
static void search_skipped(struct plan *plan, const struct walk_entry *entry)
{
    JSON_EACH (pattern, policy_get(plan->policy, "sandbox", "hide"))
        if (pattern_has_part(json_string_value(pattern), entry->name)) {
            (void)walk_from(&(struct walker){.visit = visit_skipped, .blocked = blocked, .data = plan},
                            entry->path);
            return;
        }
}

static bool visit(void *data, const struct walk_entry *entry)
{
    struct plan *plan = data;
    /* The run will be refused, and each further guard would cost more than the last. */
    if (is_overfull(&plan->survey))
        return false;
    if (text_equal(entry->name, ".git")) {
        repos_cover_nested(plan, entry);
        return false;
    }
    if (entry->type == DT_DIR && json_list_has(plan->survey.covers, entry->path))
        return false;
    json_t *mask = secret_mask_for(plan, entry, true);
    if (mask)
        secret_remember(plan, entry, mask);
    if (entry->type == DT_LNK && name_class_of(entry->path, entry->name, false) == NAME_SECRET)
        hide_link_target(plan, entry->path);
    if (name_runs_unasked(entry->path, entry->name) ||
        (entry->type == DT_LNK && text_equal(entry->name, ".github")))
        autorun_guard(plan, entry->path);
    if (text_equal(entry->name, "HEAD"))
        guard_bare_repository(plan, entry);
    bool skipped = entry->type == DT_DIR && name_is_skipped(entry->name);
    plan->survey.skipped |= skipped;
    if (skipped && !mask && path_below(entry->path, plan->workspace.root))
        search_skipped(plan, entry);
    return !mask && entry->type == DT_DIR && !skipped;
}

static void enter(void *plan, UNUSED int fd, const char *path)
{
    struct survey *survey = &((struct plan *)plan)->survey;
    buf_add(&survey->folders, path, strlen(path) + 1);
    survey->folder_count++;
}

static void mount_mask(struct plan *plan, const char *path, const json_t *mask)
{
    AUTO_FREE char *parent = path_parent(path);
    if (survey_why_hidden(plan, parent))
        return;
    if (path_below(path, plan->workspace.root))
        json_array_append_new(plan->hidden, json_bytes(survey_shown(plan, path)));
    /* The keeper fills private folders, and masks as it goes. */
    const struct mount *cover = mounts_covering(&plan->mounts, parent);
    if (!cover || cover->kind != MOUNT_BIND)
        return;
    const char *content = json_text_or(mask, "content", "");
    if (json_flag_at(mask, "folder"))
        mounts_add(&plan->mounts, MOUNT_TMPFS, path, NULL, MOUNT_OPTIONAL, "hidden");
    else
        mounts_add_file(&plan->mounts, path, content, strlen(content), "hidden")->flags |= MOUNT_OPTIONAL;
}

static void warn_of_tracked(struct plan *plan)
{
    size_t count = json_array_size(plan->survey.tracked);
    AUTO_FREE char *others = count > 1 ? xasprintf(" and %zu more", count - 1) : xstrdup("");
    if (count > 0 && !json_flag_at(plan->options, "quiet"))
        plan_notice(
            plan,
            "warning: not hidden, since git tracks %s: %s%s; if a secret is there, untrack it and change it",
            count > 1 ? "them" : "it", json_string_value(json_array_get(plan->survey.tracked, 0)), others);
}

static void find_roots(struct plan *plan)
{
    JSON_EACH (path, plan->writable) {
        AUTO_FREE char *parent = path_parent(json_string_value(path));
        if (!paths_holding(plan->writable, parent) ||
            text_equal(json_string_value(path), plan->workspace.root))
            json_array_append(plan->survey.roots, path);
    }
}

int plan_survey(struct plan *plan, struct error *error)
{
    struct survey *survey = &plan->survey;
    *survey = (struct survey){
        .folders = BUF(FOLDERS_MAX),
        .roots = json_array(),
        .masks = json_object(),
        .once = json_object(),
        .known = json_object(),
        .named = json_object(),
        .copies = json_array(),
        .covers = json_array(),
        .repos = json_object(),
        .tracked = json_array(),
    };
    plan->hidden = json_array();
    plan->guarded = json_array();
    (void)clock_gettime(CLOCK_REALTIME_COARSE, &survey->began);
    find_roots(plan);
    secrets_note_earlier(plan);
    repos_cover_workspace(plan);
    const struct walker walker = {.visit = visit, .enter = enter, .blocked = blocked, .data = plan};
    JSON_EACH (root, survey->roots)
        if (walk_below(&walker, json_string_value(root)) < 0 && errno != ENOTDIR)
            return fail_errno(error, "cannot search %s for secrets", json_string_value(root));
    if (survey->folders.full)
        return fail(error, "there are too many folders here to watch; start in a narrower one");
    secrets_recall(plan);
    sockets_hide_shown(plan);
    if (is_overfull(survey))
        return fail(error,
                    "more than %d files here need hiding or guarding; move them into one folder and name it "
                    "in sandbox.hide, or remove them",
                    SURVEY_COVERS_MAX);
    if (survey->oversized)
        return fail(error, "%s " TOO_LARGE_TO_COPY, survey->oversized, GUARDED_FILE_MAX / MIB,
                    GUARDED_FILE_REMEDY);

    const char *path = NULL;
    json_t *mask = NULL;
    json_object_foreach (survey->masks, path, mask) {
        dotenv_let_through(plan, path, mask);
        mount_mask(plan, path, mask);
    }
    mounts_add(&plan->mounts, MOUNT_FOLDER, TREE_SCRATCH, NULL, 0, "for masks that are added later");
    warn_of_tracked(plan);
    return 0;
}

void survey_clear(struct survey *survey)
{
    json_t *values[] = {survey->roots,  survey->masks,  survey->once,  survey->known,  survey->named,
                        survey->copies, survey->covers, survey->repos, survey->tracked};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        json_decref(values[i]);
    buf_clear(&survey->folders);
    free(survey->oversized);
    free(survey->index_stamp);
    git_index_clear(&survey->index);
    *survey = (struct survey){0};
}
