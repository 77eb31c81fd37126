/* git's index, read and written as data: versions 2 to 4, split or sparse, with SHA-1 or SHA-256. */
#pragma once

#include "common/buf.h"

#define GIT_INDEX_MAX (512 * MIB)
#define GIT_HASH_MAX 32
#define GIT_MODE_LINK 0160000 /* A submodule's commit. */

struct index_entry {
    const char *path;
    unsigned char stat[40]; /* As stored. */
    unsigned char hash[GIT_HASH_MAX];
    uint16_t stage;
    uint16_t extended; /* skip-worktree and intent-to-add. */
    bool assumed_unchanged;
};

/* Sorted by path, then stage. Start from {.hash_len = 20 or 32}. */
struct git_index {
    size_t hash_len;
    struct index_entry *entries;
    size_t count, capacity;
    struct path_block *paths;
    size_t path_bytes;
};

#define AUTO_INDEX CLEANUP(git_index_clear)

/* No bytes make an empty index. The other half of a split index is read from `git_dir`. */
int git_index_parse(struct git_index *index, const char *bytes, size_t len, int git_dir);
/* Appends it as one whole file, without the caches that git would take on trust. */
int git_index_write(const struct git_index *index, struct buf *file);
void git_index_clear(struct git_index *index);

/* The copy shares the entry's path, and must not outlive it. */
void git_index_add(struct git_index *index, const struct index_entry *entry);
int index_entry_order(const struct index_entry *a, const struct index_entry *b);
uint32_t index_entry_mode(const struct index_entry *entry);
/* The first entry whose path is not less than `path`, or NULL. */
const struct index_entry *git_index_seek(const struct git_index *index, const char *path);
/* Whether there is an entry at `path`, or below it. */
bool git_index_tracks(const struct git_index *index, const char *path);

/*
 * Fills `merged` with `target`, plus what differs between `base` and `changed`. File times count for nothing.
 * Returns whether the result differs from `target`.
 */
bool git_index_merge(struct git_index *merged, const struct git_index *base, const struct git_index *changed,
                     const struct git_index *target);
