/* The sandbox's file tree, as a list. It starts empty: what is not listed does not exist inside. */
#pragma once

#include "common/json.h"

#include <sys/types.h>

/* An empty folder that the plan provides for tree_add_late. */
#define TREE_SCRATCH "/.stint"

#define MOUNT_CONTENT_MAX (64 * MIB)

enum mount_kind {
    MOUNT_BIND,   /* The host's `source`, which holds no link. */
    MOUNT_TMPFS,  /* A private, empty folder. */
    MOUNT_KERNEL, /* A new instance of the file system named in `source`. */
    MOUNT_FILE,   /* A private file with `content`. Over an existing file, it hides that. */
    MOUNT_ALIAS,  /* The sandbox's own `source` once more. These are mounted last. */
    MOUNT_FOLDER, /* These two are made only where the tree is the sandbox's own. */
    MOUNT_LINK,   /* To `source`. */
};

enum mount_flag {
    MOUNT_WRITABLE = 1 << 0,
    /* The user's own files. For root, whose sandbox runs under another uid, their ownership is mapped. */
    MOUNT_OWN = 1 << 1,
    MOUNT_DEVICE = 1 << 2,
    /* Entries below it may be made in it. Never so for the user's folders, which get no stray files. */
    MOUNT_SCRATCH = 1 << 3,
    /* Left out if the source, or the place for it, is not there. */
    MOUNT_OPTIONAL = 1 << 4,
    /* A part of the state folder that stint keeps for sandboxes. No other part may show. */
    MOUNT_FROM_STATE = 1 << 5,
};

struct mount {
    enum mount_kind kind;
    unsigned flags;
    char *target;
    char *source;
    struct buf content;
    mode_t mode;     /* Of a tmpfs, a file or a folder. */
    const char *why; /* For `stint explain`. */
    json_t *pins; /* The set of paths in a bind, parents first, that the sandbox cannot rename or remove. */
    size_t order;
    /* The detached mount, between its making and its attaching. For a file, a tail to follow `content`. */
    int fd;
};

struct mounts {
    struct mount **items;
    size_t count;
    json_t *places; /* Each target to its place in `items`, but for plain folders. */
};

/* Of two entries for one target, the later counts. */
struct mount *mounts_add(struct mounts *mounts, enum mount_kind kind, const char *target, const char *source,
                         unsigned flags, const char *why);
struct mount *mounts_add_file(struct mounts *mounts, const char *target, const char *content, size_t len,
                              const char *why);
/* Puts parents before their children, and drops entries that later ones replaced. */
void mounts_settle(struct mounts *mounts);
/* The entry that decides what the sandbox has at `path`: the one at it, or nearest above it. NULL if none. */
struct mount *mounts_covering(const struct mounts *mounts, const char *path);
/* Whether the host's file at `path` shows at the same path inside. */
bool mounts_show(const struct mounts *mounts, const char *path);
void mounts_clear(struct mounts *mounts);
