/*
 * What a look through the writable folders found: secrets to hide, git folders to stand in for, and files
 * that run unasked. The plan makes it, and the keeper carries on from it. Paths are absolute.
 * docs/workspace.md has the whole picture.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"
#include "scrubber/git/index.h"
#include "scrubber/workspace/walk.h"

#define SURVEY_COVERS_MAX 4096
#define GUARDED_FILE_MAX (16 * MIB)
/* Takes the limit in MiB, and a remedy. */
#define TOO_LARGE_TO_COPY "is over %zu MiB, too large to copy for the sandbox; %s"
#define GUARDED_FILE_REMEDY "move it elsewhere, or name it with --write"

struct plan;

/* How much of a git folder the sandbox has to do with. */
enum repo_role {
    REPO_WHOLE,    /* A checkout's only git folder. */
    REPO_COMMON,   /* Shared by worktrees, of which the main one is not the sandbox's. */
    REPO_WORKTREE, /* A linked worktree's own. */
    REPO_FOREIGN,  /* That of a linked worktree outside the sandbox. */
};

struct survey {
    json_t *roots;      /* The workspace, and each --write folder outside it. */
    json_t *masks;      /* Paths to {why, folder, content?}. */
    json_t *once;       /* The set of paths that were masked in some run. */
    json_t *known;      /* Guarded paths, and each ".git", to their identities. */
    json_t *named;      /* The set of paths that the host's git runs or reads as config, present or not. */
    json_t *copies;     /* Guarded folders. The sandbox has a private copy of each. */
    json_t *covers;     /* The outermost git folders. The sandbox has a private stand-in for each. */
    json_t *repos;      /* Every git folder in those, to {role, hash_len}. */
    json_t *tracked;    /* Files that would be hidden if git did not track them. */
    char *oversized;    /* The first guarded file that is too large to copy. */
    struct buf folders; /* Each that was searched, ended by a NUL. */
    struct timespec began;
    size_t folder_count;
    bool skipped;    /* There is a dependency or build folder. */
    bool incomplete; /* A folder of the user's could not be searched. */

    /* The index that was read last. */
    char *index_stamp;
    struct git_index index;
};

int plan_survey(struct plan *plan, struct error *error);
void survey_clear(struct survey *survey);

/* Why the file or folder at the absolute path is hidden, in words; NULL if it is not. */
const char *survey_why_hidden(const struct plan *plan, const char *path);
/* Whether the file may have changed since the survey began. */
bool survey_precedes(const struct survey *survey, const struct stat *st);
/* For messages: relative to the workspace if it lies there. */
const char *survey_shown(const struct plan *plan, const char *path);
/* Whether `path` lies in one of the listed paths. Gives that one. */
const char *paths_holding(json_t *paths, const char *path);
/* Whether the user opened this part of a root with --write, so that nothing in it is guarded. */
bool survey_is_opened(const struct plan *plan, const char *path);

/* secrets.c */

/* The mask that an entry needs, or NULL. With `trust_index`, what git tracks is left alone. */
json_t *secret_mask_for(struct plan *plan, const struct walk_entry *entry, bool trust_index);
/* Adds a mask to the survey, and to the workspace's record. Takes over `mask`. */
void secret_remember(struct plan *plan, const struct walk_entry *entry, json_t *mask);
bool secret_is_tracked(struct plan *plan, const char *path);
json_t *secret_mask(const char *why, bool folder);
/* The top of the innermost checkout that holds `path`, or NULL. */
char *checkout_holding(const struct plan *plan, const char *path);

/* recall.c: masks what was masked before, wherever it is now. */
void secrets_note_earlier(struct plan *plan);
void secrets_recall(struct plan *plan);
/* Whether this very file or folder has been masked, under any name. */
bool secret_is_recorded(const struct plan *plan, int folder, const char *name);
void secret_record(struct plan *plan, const struct walk_entry *entry, const json_t *mask);

/* dotenv.c: lets through the names that sandbox.env lists. */
void dotenv_let_through(struct plan *plan, const char *path, json_t *mask);

/* sockets.c */
void sockets_hide_shown(struct plan *plan);
/* Whether a table in the format of /proc/net/unix has a socket whose path ends in `name`. */
bool sockets_table_has(int table, const char *name);

/* repos.c */
extern const char *const git_shared_folders[];
void repos_cover_workspace(struct plan *plan);
void repos_cover_nested(struct plan *plan, const struct walk_entry *dot_git);
/* Whether git would take the folder for a git folder. */
bool looks_like_git_dir(int folder);
size_t git_hash_len(const json_t *config);

/* autorun.c */

/* Gives the sandbox a private copy of what is at `path`. */
void autorun_guard(struct plan *plan, const char *path);
/* The same for a path that the host's git uses. It need not exist. */
void autorun_guard_named(struct plan *plan, const char *base, const char *path);
/* Guards the hooks and included files that a config leads to. `folder` holds the config. */
void autorun_follow_config(struct plan *plan, json_t *config, const char *folder, const char *checkout);
void autorun_follow_hooks(struct plan *plan, const char *hooks);
/* Keeps the folders above `path` from being renamed, after which a replacement could be built. */
void autorun_pin_parents(struct plan *plan, const char *path);
