#include "scrubber/record/baseline.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/objects.h"
#include "scrubber/workspace/names.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define FILES_MAX 8000000
#define COPIED_MAX (64 * MIB)
#define STEP_FILES 64
/* How much a launch waits for. */
#define FIRST_FOLDERS_MAX 400
#define FIRST_FILES_MAX 5000
#define FIRST_COPIED_MAX (4 * MIB)

static void keep(struct baseline *baseline, struct snapshot file)
{
    baseline->overflowed = baseline->count == FILES_MAX;
    if (baseline->overflowed) {
        snapshot_clear(&file);
        return;
    }
    if (baseline->count == baseline->capacity) {
        baseline->capacity = 2 * baseline->capacity + 64;
        baseline->files = xreallocarray(baseline->files, baseline->capacity, sizeof(file));
    }
    baseline->files[baseline->count++] = file;
}

static void take_from_index(struct snapshot *file, const struct checkout *checkout,
                            const struct index_entry *entry)
{
    file->checkout = checkout;
    memcpy(file->hash, entry->hash, sizeof(file->hash));
    buf_clear(&file->content);
}

static void guess(struct baseline *baseline, const char *path, const struct index_entry *entry, unsigned mode)
{
    struct snapshot file = {.path = xstrdup(path),
                            .mode = entry ? index_entry_mode(entry) : mode,
                            .content = BUF(SNAPSHOT_MAX),
                            .lacks = entry ? NULL : "unknown",
                            .uncertain = true};
    if (entry)
        take_from_index(&file, baseline->checkout, entry);
    keep(baseline, file);
}

static bool may_have_changed(const struct baseline *baseline, const struct stat *st)
{
    return baseline->keeper->running && survey_precedes(baseline->keeper->survey, st);
}

static bool is_newborn(const struct baseline *baseline, const char *path)
{
    struct statx st;
    /* One that is gone again was most likely a temporary file. */
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME, &st) < 0)
        return true;
    return (st.stx_mask & STATX_BTIME) &&
           survey_precedes(baseline->keeper->survey,
                           &(struct stat){.st_ctim = {st.stx_btime.tv_sec, st.stx_btime.tv_nsec}});
}

static void copy(struct baseline *baseline, struct snapshot *file, const struct index_entry *entry)
{
    snapshot_read(file, baseline->keeper->plan, &baseline->budget);
    if (text_equal(file->lacks, "no room"))
        file->lacks = "unknown";
    /* Memory is spent on what git does not have, once it is getting short. */
    if (!entry || file->lacks || baseline->budget > COPIED_MAX / 2)
        return;
    unsigned char hash[GIT_HASH_MAX];
    git_blob_hash(&file->content, hash, baseline->checkout->first.hash_len);
    if (memcmp(hash, entry->hash, baseline->checkout->first.hash_len) != 0)
        return;
    baseline->budget += file->content.len;
    take_from_index(file, baseline->checkout, entry);
}

static bool changed_while_copied(const struct baseline *baseline, const struct snapshot *file,
                                 const struct index_entry *entry)
{
    struct stat st;
    if (!baseline->keeper->running)
        return false;
    if (stat_no_links(file->path, &st) < 0 || st.st_ino != file->inode || may_have_changed(baseline, &st))
        return true;
    /* A file that is being cut loses its size before its time changes. */
    return (uint64_t)st.st_size != file->size || (entry && checkout_sees_cut(entry, &st));
}

static void note_file(struct baseline *baseline, const char *path, const struct stat *st)
{
    const struct index_entry *entry = checkout_entry(baseline->checkout, path);
    CLEANUP(snapshot_clear) struct snapshot file = snapshot_of(path, st);
    if (!file.mode)
        return;
    bool late = may_have_changed(baseline, st);
    if (!late && entry && checkout_vouches(baseline->checkout, entry, st)) {
        take_from_index(&file, baseline->checkout, entry);
    } else if (!late) {
        copy(baseline, &file, entry);
        late = changed_while_copied(baseline, &file, entry);
    }
    if (!late) {
        keep(baseline, file);
        file = (struct snapshot){0};
    } else if (entry || !is_newborn(baseline, path)) {
        guess(baseline, path, entry, file.mode);
    }
}

static void note_tracked(void *data, const char *path)
{
    struct baseline *baseline = data;
    struct stat st;
    if (stat_no_links(path, &st) == 0)
        note_file(baseline, path, &st);
}

/* It may have been noted already. baseline_finish sorts that out. */
static void note_if_missed(void *data, const char *path)
{
    struct baseline *baseline = data;
    struct stat st;
    if (!strchr(path_below(path, baseline->folder), '/') &&
        (stat_no_links(path, &st) < 0 || may_have_changed(baseline, &st)))
        guess(baseline, path, checkout_entry(baseline->checkout, path), 0);
}

/* Only now is it known that nothing was removed before the listing got to it. */
static void close_folder(struct baseline *baseline)
{
    struct stat st;
    close_listing(&baseline->listing);
    if (baseline->checkout && baseline->keeper->running &&
        (stat_no_links(baseline->folder, &st) < 0 || may_have_changed(baseline, &st)))
        checkout_each_below(baseline->checkout, &baseline->checkout->first, baseline->folder, note_if_missed,
                            baseline);
}

static void open_next_folder(struct baseline *baseline)
{
    const struct buf *folders = &baseline->keeper->survey->folders;
    baseline->complete = baseline->next_folder >= folders->len || baseline->overflowed;
    if (baseline->complete)
        return;
    baseline->folder = folders->data + baseline->next_folder;
    baseline->next_folder += strlen(baseline->folder) + 1;
    baseline->checkout = checkout_of(&baseline->checkouts, baseline->keeper, baseline->folder);
    baseline->listing = open_listing(AT_FDCWD, baseline->folder);
}

static void note_next_entry(struct baseline *baseline)
{
    const struct dirent *entry = next_entry(baseline->listing);
    if (!entry) {
        close_folder(baseline);
        open_next_folder(baseline);
        return;
    }
    struct stat st;
    if (text_equal(entry->d_name, ".git") ||
        fstatat(dirfd(baseline->listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    AUTO_FREE char *path = path_join(baseline->folder, entry->d_name);
    if (!S_ISDIR(st.st_mode))
        note_file(baseline, path, &st);
    else if (baseline->checkout && name_is_skipped(entry->d_name))
        checkout_each_below(baseline->checkout, &baseline->checkout->first, path, note_tracked, baseline);
}

void baseline_start(struct baseline *baseline, struct keeper *keeper)
{
    *baseline = (struct baseline){.keeper = keeper, .reflog = checkout_reflog(keeper), .budget = COPIED_MAX};
    /* --write may name a single file. */
    JSON_EACH (root, keeper->survey->roots)
        note_tracked(baseline, json_string_value(root));
    keeper->stirred = keeper->stirred || baseline->count > 0;
    while (keeper->survey->folder_count <= FIRST_FOLDERS_MAX && baseline->count < FIRST_FILES_MAX &&
           COPIED_MAX - baseline->budget < FIRST_COPIED_MAX && !baseline->complete)
        note_next_entry(baseline);
}

void baseline_step(struct baseline *baseline)
{
    for (int i = 0; i < STEP_FILES && !baseline->complete; i++)
        note_next_entry(baseline);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct snapshot *)a)->path, ((const struct snapshot *)b)->path);
}

void baseline_finish(struct baseline *baseline)
{
    while (!baseline->complete)
        note_next_entry(baseline);
    if (baseline->count > 0)
        qsort(baseline->files, baseline->count, sizeof(struct snapshot), compare_paths);

    /* Of two notes of one path, a certain one stays. */
    size_t kept = 0;
    for (size_t i = 0; i < baseline->count; i++) {
        struct snapshot *file = &baseline->files[i];
        bool repeats = kept > 0 && compare_paths(&baseline->files[kept - 1], file) == 0;
        if (repeats && file->uncertain) {
            snapshot_clear(file);
            continue;
        }
        if (repeats)
            snapshot_clear(&baseline->files[--kept]);
        baseline->files[kept++] = *file;
    }
    baseline->count = kept;
}

struct snapshot *baseline_find(const struct baseline *baseline, const char *path)
{
    return baseline->count == 0 ? NULL
                                : bsearch(&(struct snapshot){.path = (char *)path}, baseline->files,
                                          baseline->count, sizeof(struct snapshot), compare_paths);
}
