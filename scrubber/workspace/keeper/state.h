/* What the keeper's parts share. */
#pragma once

#include "scrubber/plan/plan.h"
#include "scrubber/record/journal.h"

#include <sys/inotify.h>

enum side {
    OUTER, /* The host's. */
    INNER, /* The sandbox's private one. */
};

enum handle {
    HANDLE_ROOT,
    HANDLE_PROCESS,
    HANDLE_USER_NS,
    HANDLE_MOUNT_NS,
    HANDLE_SOCKETS, /* Its /proc/net/unix. */
    HANDLE_COUNT,
};

struct keeper {
    struct plan *plan;
    struct survey *survey;
    int sandbox[HANDLE_COUNT];
    bool running;   /* The command has been let go. */
    bool last_pass; /* Nothing lives in the sandbox any more. */
    bool failed;
    struct error error;

    struct journal journal;
    bool stirred; /* There has been an event in the writable folders. */

    int inotify;
    json_t *watches; /* Watch descriptors, in decimal, to [path, side]. */

    struct mirror **mirrors;
    size_t mirror_count;
    json_t *mask_homes; /* Masks to [the git folder of their checkout, their path in it]. */
    json_t *excluded;   /* Git folders to the set of lines that keep their masks out of commits. */
    bool unsaved;       /* There are masks that remask_save has yet to write down. */

    json_t *adopted;  /* The set of git folders that were made in the workspace during the run. */
    json_t *suspects; /* The set of files that were found harmless, but could be changed without an event. */
    json_t *deferred; /* Files that a checkout may be about to track, to deadlines. */
    json_t *vouched;  /* The set of digests and paths of what the host has had in guarded files. */
    json_t *staged;   /* The set of blobs that the sandbox has staged as guarded files. */
    json_t *vacated;  /* Guarded files that the host removed, to the time. */

    int quarantine;
    size_t kept_count, kept_bytes;
    json_t *unlinked; /* [descriptor, name] of files to copy into the quarantine at the end. */
    json_t *reports;  /* The set of lines to say at the end. */
    size_t reports_dropped;
};

/* Ends the run, since it can no longer be guarded. The first cause is kept. */
void keeper_fail(struct keeper *keeper, const char *format, ...) PRINTF(2, 3);

/* watch.c */
#define WATCH_USUAL (IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE | IN_MOVED_FROM)
void watch_folder(struct keeper *keeper, int fd, const char *path, enum side side, uint32_t events);
/* Has the suspects looked at when the file is written to, by any name or descriptor. */
int watch_file(struct keeper *keeper, int fd);
/* Handles one batch of events. Returns whether there was any. */
bool watch_dispatch(struct keeper *keeper);

/* patrol.c */
/* Watches the folders that the survey went through, and lists only those that have changed since. */
void patrol_start(struct keeper *keeper);
void patrol_suspect(struct keeper *keeper, const char *path);
/*
 * An agent's own sandbox makes empty files and folders to mount on, and removes them afterwards. They run
 * nothing and hold no secret. Returns whether the entry is empty; it is then looked at when that changes.
 */
bool patrol_spares_empty(struct keeper *keeper, const struct walk_entry *entry);
/* In the last pass, parts a new file from its hard links, through which a later run could write to it. */
void patrol_sever(struct keeper *keeper, const struct walk_entry *entry);
/* Notes that this content of a guarded file is the host's own. */
void patrol_vouch(struct keeper *keeper, const char *path, const char *bytes, size_t len);
/* Has the path looked at again while a checkout is under way. False once it has waited long enough. */
bool patrol_defers(struct keeper *keeper, const char *path);
void patrol_all(struct keeper *keeper);
void patrol_event(struct keeper *keeper, const char *path, uint32_t events);
/* Looks again at suspects and deferred secrets. */
void patrol_again(struct keeper *keeper);
void patrol_path(struct keeper *keeper, const char *path);

/* adopt.c: git folders and .git files that are new in the workspace. */
void adopt_inspect(struct keeper *keeper, const struct walk_entry *entry);
bool adopt_holds(struct keeper *keeper, const char *path);
/* Whether a path below modules/ or worktrees/ can name a git folder, and not a part of one. */
bool is_plain_git_dir_name(const char *name);

/* links.c: the parts of a git folder that are shared with the sandbox. */
bool links_are_watched(const char *relative);
void links_patrol_all(struct keeper *keeper);
void links_patrol(struct keeper *keeper, const char *git_dir, const char *relative);

/* remask.c */
void remask_inspect(struct keeper *keeper, const struct walk_entry *entry);
/* Whether the sandbox has a mask in the place of this folder. */
bool remask_covers(const struct keeper *keeper, const struct walk_entry *entry);
/* Gives the sandbox a new private copy of a guarded file that the host has changed. */
void remask_guarded(struct keeper *keeper, const struct walk_entry *entry);
void remask_exclude(struct keeper *keeper, const char *path);
/* Writes new masks into the workspace's record, and into the sandbox's info/exclude. */
void remask_save(struct keeper *keeper);
void remask_keep_changes(struct keeper *keeper);

/* quarantine.c */

/* Logs what was done to `path` and why, and says it at the end. */
void report(struct keeper *keeper, const char *action, const char *path, const char *reason);
/* Takes a file out of the workspace. */
void quarantine_move(struct keeper *keeper, const struct walk_entry *entry, const char *reason);
/* Stores a copy, and reports `action`. */
void quarantine_keep(struct keeper *keeper, const char *action, const char *path, const char *bytes,
                     size_t len, const char *reason);
/* Withholds the sandbox's private file at `path`, without reading it into memory. */
void quarantine_keep_inner(struct keeper *keeper, const char *path, const char *reason);
void quarantine_finish(struct keeper *keeper);
/* Gives the owner back the right to list and change a folder. */
int folder_unlock(int parent, const char *name);
