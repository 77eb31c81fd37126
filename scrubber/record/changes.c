#include "scrubber/record/changes.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/objects.h"
#include "scrubber/record/diff.h"
#include "scrubber/record/risk.h"
#include "scrubber/record/sweep.h"

#include <stdlib.h>
#include <string.h>

#define DIFF_NAME "changes.diff"
#define DIFF_MAX (16 * MIB)
#define RANK_CHANGES_MAX 2000
#define READ_MAX (1024 * MIB)
#define NAMES_SAID 3

/* In the order of the record. Each has its own room, so that a flood of new files hides no other change. */
enum rank {
    RANK_FLAGGED,
    RANK_KNOWN,
    RANK_NEW,
    RANK_COUNT,
};

struct change_of_file {
    struct snapshot *before; /* NULL if it was added. */
    struct snapshot now;     /* With mode 0 if it was deleted. */
    const char *risk;
};

struct changes {
    struct plan *plan;
    struct journal *journal;
    size_t budget;
    struct change_of_file *kept[RANK_COUNT];
    size_t found[RANK_COUNT];
    struct buf diff;
};

static void recall(struct changes *changes, struct snapshot *before)
{
    const struct checkout *checkout = TAKE(before->checkout);
    if (!checkout)
        return;
    if (snapshot_is_secret(changes->plan, before->path))
        before->lacks = "secret";
    else if (before->size > SNAPSHOT_MAX)
        before->lacks = "large";
    else if (git_blob_read(checkout->common_dir, before->hash, checkout->first.hash_len, &changes->budget,
                           &before->content) < 0 ||
             /* A filter, such as LFS, stands between the file and its object. */
             (!before->uncertain && before->size != before->content.len))
        before->lacks = "unknown";
    else
        snapshot_require_text(before);
}

/* Much is written again with what it held, as by a checkout there and back. */
static bool is_as_before(struct changes *changes, const struct snapshot *before, const struct snapshot *file)
{
    if (before->mode != file->mode || before->lacks || (!before->uncertain && before->size != file->size))
        return false;
    CLEANUP(snapshot_clear) struct snapshot now = *file;
    now.path = xstrdup(file->path);
    if (now.size > changes->budget || snapshot_read_any(&now) < 0)
        return false;
    changes->budget -= now.size;
    if (!before->checkout)
        return now.content.len == before->content.len &&
               memcmp(buf_text(&now.content), buf_text(&before->content), now.content.len) == 0;
    unsigned char hash[GIT_HASH_MAX];
    git_blob_hash(&now.content, hash, before->checkout->first.hash_len);
    return memcmp(hash, before->hash, before->checkout->first.hash_len) == 0;
}

static const char *risk_of(const struct plan *plan, const struct snapshot *before, const struct snapshot *now)
{
    const char *named = NULL;
    json_t *value = NULL;
    json_object_foreach (plan->survey.named, named, value)
        if (path_below(now->path, named))
            return "runs unasked";
    const char *root = paths_holding(plan->survey.roots, now->path);
    const char *risk =
        risk_by_path(text_equal(root, plan->workspace.root) ? path_below(now->path, root) : now->path);
    if (risk || now->mode == MODE_LINK)
        return risk ? risk : "link";
    /* Not what a build has made. */
    bool program = now->mode == MODE_EXECUTABLE && ((before && before->checkout) || !snapshot_is_binary(now));
    return program ? "script" : NULL;
}

static void receive(void *data, struct snapshot *before, struct snapshot *now)
{
    struct changes *changes = data;
    if (before && now && is_as_before(changes, before, now))
        return;
    struct change_of_file change = {.before = before,
                                    .risk = now ? risk_of(changes->plan, before, now) : NULL};
    enum rank rank = change.risk ? RANK_FLAGGED : before ? RANK_KNOWN : RANK_NEW;
    if (changes->found[rank]++ >= RANK_CHANGES_MAX)
        return;
    if (now) {
        change.now = *now;
        *now = (struct snapshot){0};
    }
    if (!changes->kept[rank])
        changes->kept[rank] = xcalloc(RANK_CHANGES_MAX, sizeof(change));
    changes->kept[rank][changes->found[rank] - 1] = change;
}

static const char *path_of(const struct change_of_file *change)
{
    return change->before ? change->before->path : change->now.path;
}

static void add_header(struct buf *diff, const char *path, unsigned old_mode, unsigned mode, bool has_lines)
{
    path += path[0] == '/';
    buf_printf(diff, "diff --git a/%s b/%s\n", path, path);
    if (!old_mode || !mode)
        buf_printf(diff, "%s file mode %o\n", mode ? "new" : "deleted", mode ? mode : old_mode);
    else if (old_mode != mode)
        buf_printf(diff, "old mode %o\nnew mode %o\n", old_mode, mode);
    if (has_lines)
        buf_printf(diff, "--- %s%s\n+++ %s%s\n", old_mode ? "a/" : "/dev/null", old_mode ? path : "",
                   mode ? "b/" : "/dev/null", mode ? path : "");
}

/* Returns why there is none, or NULL. */
static const char *add_diff(struct changes *changes, struct change_of_file *change, json_t *record)
{
    struct snapshot *before = change->before ? change->before : &(struct snapshot){0};
    recall(changes, before);
    if (change->now.mode)
        snapshot_read(&change->now, changes->plan, &changes->budget);
    if (before->lacks || change->now.lacks)
        return text_equal(change->now.lacks, "secret") || !before->lacks ? change->now.lacks : before->lacks;

    AUTO_BUF struct buf old = BUF(3 * SNAPSHOT_MAX);
    AUTO_BUF struct buf new = BUF(3 * SNAPSHOT_MAX);
    bool redacted = redact_into(&changes->journal->redactor, buf_text(&before->content), &old);
    if (redact_into(&changes->journal->redactor, buf_text(&change->now.content), &new) || redacted)
        json_object_set_new(record, "redacted", json_true());
    AUTO_BUF struct buf part = BUF(DIFF_MAX - changes->diff.len);
    add_header(&part, json_text_at(record, "path"), before->mode, change->now.mode,
               !text_equal(buf_text(&old), buf_text(&new)));
    struct diff_counts counts = diff_hunks(buf_text(&old), buf_text(&new), &part);
    if (part.full)
        return "no room";
    json_object_update_new(record,
                           json_pack("{sI sI sI sI}", "added", (json_int_t)counts.added, "removed",
                                     (json_int_t)counts.removed, "diff_offset", (json_int_t)changes->diff.len,
                                     "diff_length", (json_int_t)part.len));
    buf_add(&changes->diff, part.data, part.len);
    return NULL;
}

static json_t *describe(struct changes *changes, struct change_of_file *change)
{
    struct snapshot *before = change->before;
    unsigned mode = change->now.mode;
    json_t *record =
        json_pack("{ss so ss so* so* so* ss* so*}", "event", "change", "path",
                  journal_text(changes->journal, survey_shown(changes->plan, path_of(change))), "action",
                  !before ? "added"
                  : mode  ? "modified"
                          : "deleted",
                  "mode", mode ? json_sprintf("%o", mode) : NULL, "old_mode",
                  before ? json_sprintf("%o", before->mode) : NULL, "size",
                  mode ? json_integer((json_int_t)change->now.size) : NULL, "runs_outside", change->risk,
                  "uncertain", before && before->uncertain ? json_true() : NULL);
    const char *lacks = add_diff(changes, change, record);
    if (lacks)
        json_object_set_new(record, "no_diff", json_string(lacks));
    snapshot_clear(&change->now);
    if (before)
        buf_clear(&before->content);
    return record;
}

static int compare_changes(const void *a, const void *b)
{
    return strcmp(path_of(a), path_of(b));
}

static json_t *describe_all(struct changes *changes)
{
    json_t *records = json_array();
    for (size_t rank = 0; rank < RANK_COUNT; rank++) {
        AUTO_FREE struct change_of_file *kept = TAKE(changes->kept[rank]);
        size_t count = changes->found[rank] < RANK_CHANGES_MAX ? changes->found[rank] : RANK_CHANGES_MAX;
        if (kept)
            qsort(kept, count, sizeof(*kept), compare_changes);
        for (size_t i = 0; kept && i < count; i++)
            json_array_append_new(records, describe(changes, &kept[i]));
    }
    return records;
}

static void store_diff(struct changes *changes, json_t *summary)
{
    struct error error = {"the diff cannot be read back"};
    AUTO_CLOSE int fd = journal_create(changes->journal, DIFF_NAME, &error);
    if (fd >= 0 && write_all(fd, changes->diff.data, changes->diff.len) < 0)
        error_set_errno(&error, "cannot write the diff");
    else if (fd >= 0 && json_object_update_new(summary, journal_seal(fd, DIFF_NAME)) == 0)
        return;
    journal_drop(changes->journal, "diff", 1, error.text);
}

static char *warning_of(json_t *records, size_t flagged)
{
    AUTO_BUF struct buf names = BUF(16 * KIB);
    for (size_t i = 0; i < flagged && i < NAMES_SAID; i++)
        buf_printf(&names, "%s%s", i ? ", " : "", json_text_at(json_array_get(records, i), "path"));
    if (flagged > NAMES_SAID)
        buf_printf(&names, " and %zu more", flagged - NAMES_SAID);
    return xasprintf("changed, and could run outside: %s; see `stint report`", buf_text(&names));
}

char *changes_record(struct baseline *baseline)
{
    struct keeper *keeper = baseline->keeper;
    json_auto_t *commits = checkout_commits_since(keeper, baseline->reflog);
    struct changes changes = {keeper->plan, &keeper->journal, .budget = READ_MAX, .diff = BUF(DIFF_MAX)};
    bool whole = true;
    /* Through a hard link in a folder that is not watched, a file changes without an event. */
    if (baseline->complete || keeper->stirred || keeper->survey->skipped) {
        baseline_finish(baseline);
        whole = sweep(baseline, receive, &changes);
    }
    size_t flagged = changes.found[RANK_FLAGGED];
    size_t files = flagged + changes.found[RANK_KNOWN] + changes.found[RANK_NEW];
    if (files == 0 && whole && json_array_size(commits) == 0)
        return NULL;

    journal_learn_withheld(changes.journal, changes.plan);
    json_auto_t *records = describe_all(&changes);
    journal_drop(changes.journal, "change", files - json_array_size(records), "too many files changed");
    json_t *summary =
        json_pack("{ss sI sI sO so*}", "event", "changes", "files", (json_int_t)files, "flagged",
                  (json_int_t)flagged, "commits", commits, "incomplete", whole ? NULL : json_true());
    if (changes.diff.len > 0)
        store_diff(&changes, summary);
    buf_clear(&changes.diff);
    json_array_append_new(records, summary);
    struct error error;
    if (audit_append_batch(&changes.journal->audit, json_incref(records), AUDIT_WRITTEN, &error) < 0)
        journal_drop(changes.journal, "change", json_array_size(records), error.text);
    return flagged > 0 ? warning_of(records, flagged) : NULL;
}
