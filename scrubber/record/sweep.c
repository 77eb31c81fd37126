#include "scrubber/record/sweep.h"

#include "common/text.h"
#include "scrubber/workspace/names.h"

#include <errno.h>
#include <fcntl.h>

struct sweep {
    struct baseline *baseline;
    sweep_receiver *receive;
    void *data;
    bool whole;
};

static bool is_untouched(const struct sweep *sweep, const struct snapshot *before, const struct stat *st)
{
    /* One that was written in the launch's own tick of the clock can change again and keep its time. */
    bool racy = !before->lacks && survey_precedes(sweep->baseline->keeper->survey, st);
    return !before->uncertain && !racy && before->inode == st->st_ino &&
           before->size == (uint64_t)st->st_size && before->changed.tv_sec == st->st_ctim.tv_sec &&
           before->changed.tv_nsec == st->st_ctim.tv_nsec;
}

static void compare(struct sweep *sweep, struct snapshot *before, const char *path, const struct stat *st)
{
    if (before)
        before->compared = true;
    if (before && is_untouched(sweep, before, st))
        return;
    CLEANUP(snapshot_clear) struct snapshot now = snapshot_of(path, st);
    if (before || now.mode)
        sweep->receive(sweep->data, before, now.mode ? &now : NULL);
}

static void visit_tracked(void *data, const char *path)
{
    struct sweep *sweep = data;
    struct stat st;
    if (!baseline_find(sweep->baseline, path) && stat_no_links(path, &st) == 0 &&
        survey_precedes(sweep->baseline->keeper->survey, &st))
        compare(sweep, NULL, path, &st);
}

static bool visit_folder(struct sweep *sweep, const struct walk_entry *entry, const struct stat *st)
{
    struct baseline *baseline = sweep->baseline;
    const struct keeper *keeper = baseline->keeper;
    if (json_list_has(keeper->survey->covers, entry->path) ||
        json_object_get(keeper->survey->masks, entry->path) ||
        (survey_precedes(keeper->survey, st) && secret_is_recorded(keeper->plan, entry->folder, entry->name)))
        return false;
    if (!name_is_skipped(entry->name) || json_list_has(keeper->survey->roots, entry->path))
        return true;
    struct checkout *checkout = checkout_of(&baseline->checkouts, keeper, entry->path);
    if (checkout)
        checkout_each_below(checkout, checkout_latest(checkout, keeper), entry->path, visit_tracked, sweep);
    return false;
}

static bool visit(void *data, const struct walk_entry *entry)
{
    struct sweep *sweep = data;
    struct stat st;
    if (text_equal(entry->name, ".git") || fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (entry->type == DT_DIR)
        return visit_folder(sweep, entry, &st);
    struct snapshot *before = baseline_find(sweep->baseline, entry->path);
    if (before || !sweep->baseline->overflowed || survey_precedes(sweep->baseline->keeper->survey, &st))
        compare(sweep, before, entry->path, &st);
    return false;
}

static bool blocked(void *data, const struct walk_entry *entry, int code)
{
    struct sweep *sweep = data;
    struct stat st;
    if (code == EACCES && fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0 &&
        !survey_precedes(sweep->baseline->keeper->survey, &st))
        return false;
    if (code == EACCES && folder_unlock(entry->folder, entry->name) == 0)
        return true;
    sweep->whole = false;
    return false;
}

bool sweep(struct baseline *baseline, sweep_receiver *receive, void *data)
{
    struct sweep state = {baseline, receive, data, !baseline->overflowed};
    const struct walker walker = {.visit = visit, .blocked = blocked, .data = &state};
    JSON_EACH (root, baseline->keeper->survey->roots)
        (void)walk_from(&walker, json_string_value(root));

    /* What is gone, and what lies in folders that are not searched. */
    for (struct snapshot *file = baseline->files; file && file < baseline->files + baseline->count; file++) {
        struct stat st;
        if (file->compared)
            continue;
        if (stat_no_links(file->path, &st) == 0)
            compare(&state, file, file->path, &st);
        else if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)
            receive(data, file, NULL);
        else
            state.whole = false;
    }
    return state.whole;
}
