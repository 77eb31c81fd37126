/*
 * A mirror is a folder of the host's and the private one that stands in for it. For each file it remembers
 * what it last saw on each side, and applies the difference to the other side, as far as the file's rule
 * allows.
 */
#pragma once

#include "scrubber/workspace/keeper/state.h"

#define TOWARD(side) (1U << (side))

struct mirror {
    struct keeper *keeper;
    char *path; /* The same on both sides. */
    int fds[2];
    uid_t uids[2];
    gid_t gids[2];
    bool is_git;
    enum repo_role role;
    size_t hash_len;
    bool shares_data; /* Objects and refs are mounted, and need no carrying. */
    bool shares_lfs;
    bool imported; /* The sandbox made it. */

    json_t *first_head; /* The version of HEAD at launch. */
    json_t *first_index;
    json_t *seen[2]; /* Relative paths to versions. */
    json_t *folders; /* The set of folders that both sides have had. */
    json_t *waiting; /* The set of files that git had locked. */
    json_t *held;    /* The set of files with changes that stay inside, or do so until the last pass. */
    json_t *refused; /* Config keys that stay inside. */
};

/* One file's way across. Each side is a string of bytes, or NULL where there is no file. */
struct change {
    struct mirror *mirror;
    const char *path;
    enum side to;
    const json_t *base, *changed; /* On the side that it comes from: as last seen, and now. */
    const json_t *target;
    bool target_changed;
    struct buf result;
};

enum outcome {
    OUTCOME_NOTHING,
    OUTCOME_COPY,    /* `changed`, as it is; or its absence. */
    OUTCOME_REPLACE, /* By `result`. */
    OUTCOME_APPEND,
    OUTCOME_REFUSE,
    OUTCOME_LATER,
};

struct rule {
    const char *pattern;
    unsigned directions;
    unsigned scope;
    enum outcome (*merge)(
        struct change *change); /* NULL for objects, which never change once they are whole. */
};

/* rules.c: NULL for what is not carried. */
const struct rule *rule_for(const struct mirror *mirror, const char *path, bool folder);

/* merge.c, merge_lines.c */
enum outcome merge_whole(struct change *change);
enum outcome merge_ref(struct change *change);
enum outcome merge_state(struct change *change);
enum outcome merge_index(struct change *change);
enum outcome merge_config(struct change *change);
enum outcome merge_lines(struct change *change);
enum outcome merge_log(struct change *change);
enum outcome merge_packed_refs(struct change *change);
/* Whether the host's index has this content at `path`, and got it during the run from the host's own git. */
bool host_has_staged(struct mirror *mirror, const char *path, const struct buf *content);
/* A NULL version makes an empty index. */
int mirror_parse_index(const struct mirror *mirror, struct git_index *index, const json_t *version);
const char *bytes_of(const json_t *content);

/* branches.c: undoes a move of a branch that another worktree has checked out. OUTCOME_NOTHING if it is none.
 */
enum outcome branch_defend(struct change *change);

/* version.c. A version is {bytes, mode, mtime, stamp, oversized?}; one that cannot be carried has no bytes.
 */
/* A file of the host's that is oversized fails the launch, or is reported. */
json_t *version_read(struct mirror *mirror, enum side side, const char *path);
/* The cause and the remedy, for a file of the sandbox's. */
char *version_why_oversized(const struct mirror *mirror, const char *path);
bool versions_equal(const json_t *a, const json_t *b);
/* Under git's lock, and only if the file is still `expected`. A NULL version removes it. EBUSY: try later. */
int version_write(struct mirror *mirror, enum side side, const char *path, json_t *version,
                  const json_t *expected);
int version_append(struct mirror *mirror, enum side side, const char *path, const struct buf *more);
bool version_is_locked(const struct mirror *mirror, enum side side, const char *path);
int object_copy(struct mirror *mirror, enum side to, const char *path);
/* Opens a folder, making it as the side's owner if it is missing. */
int side_folder(const struct mirror *mirror, enum side side, const char *path);

/* carry.c */
void carry_file(struct mirror *mirror, const char *path);
void carry_folder(struct mirror *mirror, const char *path);

/* mirrors.c */
void mirrors_start(struct keeper *keeper);
void mirrors_event(struct keeper *keeper, const char *path, uint32_t events);
void mirrors_carry(struct keeper *keeper, const char *git_dir, const char *path);
bool mirrors_hold_git(const struct keeper *keeper, const char *path);
void mirrors_rescan(struct keeper *keeper);
bool mirrors_are_waiting(const struct keeper *keeper);
void mirrors_retry(struct keeper *keeper);
/* For the last pass: carries what was held until then, and then keeps what never will be. */
void mirrors_settle(struct keeper *keeper);
void mirrors_keep_rest(struct keeper *keeper);
struct mirror *mirror_at(const struct keeper *keeper, const char *path);
/* NULL if a side cannot be opened. */
struct mirror *mirror_add(struct keeper *keeper, const char *path);
void mirror_remove(struct mirror *mirror);

/* discover.c: git folders that come and go below modules/ and worktrees/. */
bool discover_applies(const struct mirror *mirror, const char *path);
void discover(struct mirror *mirror, const char *path);
