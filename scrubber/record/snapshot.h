/* One file of a writable folder, as it was at one moment. */
#pragma once

#include "scrubber/plan/plan.h"

#define SNAPSHOT_MAX MIB
#define MODE_PLAIN 0100644U
#define MODE_EXECUTABLE 0100755U
#define MODE_LINK 0120000U

struct checkout;

struct snapshot {
    char *path;    /* Absolute. */
    unsigned mode; /* As in git. */
    uint64_t inode, size;
    struct timespec changed;

    /* Its content is in one of these, unless `lacks` says why not. */
    struct buf content;
    const struct checkout *checkout; /* Whose objects have it, as `hash`. */
    unsigned char hash[GIT_HASH_MAX];
    const char *lacks;

    bool uncertain; /* It had changed already, and this is a guess. */
    bool compared;
};

/* Without content. Its mode is 0 for anything but a regular file or a link. */
struct snapshot snapshot_of(const char *path, const struct stat *st);
/* Whether the file is hidden, was, or has the name of a secret. */
bool snapshot_is_secret(struct plan *plan, const char *path);
/* Fills `content` or `lacks`. What it reads is taken from `budget`. */
void snapshot_read(struct snapshot *snapshot, struct plan *plan, size_t *budget);
/* Fills `content`, whatever it is: for a comparison, never for the record. */
int snapshot_read_any(struct snapshot *snapshot);
/* By its first bytes. */
bool snapshot_is_binary(const struct snapshot *snapshot);
/* Sets `lacks` if the content is no text. */
void snapshot_require_text(struct snapshot *snapshot);
void snapshot_clear(struct snapshot *snapshot);
