/* Walks a tree that a sandbox may have filled, or be changing. No link is followed. */
#pragma once

#include "common/util.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>

/* Why a walk is blocked with ENAMETOOLONG. */
#define WALK_TOO_DEEP "it lies too deep to be searched, at over 128 levels or too long a path"

struct walk_entry {
    int folder;       /* That holds it. */
    const char *path; /* Absolute. */
    const char *name;
    unsigned char type; /* DT_REG and so on; never DT_UNKNOWN. */
    uint64_t inode;
};

struct walker {
    /* Returns whether to go into a folder. */
    bool (*visit)(void *data, const struct walk_entry *entry);
    /* Optional. Called before a folder is listed. */
    void (*enter)(void *data, int fd, const char *path);
    /* Optional. The folder cannot be listed, or lies too deep. Returns whether to try once more. */
    bool (*blocked)(void *data, const struct walk_entry *entry, int code);
    void *data;
};

/* Walks what is in the folder at the absolute `path`. -1 with errno if that cannot be opened. */
int walk_below(const struct walker *walker, const char *path);
/* Visits one path as a walk would have. -1 with errno if it is not there. */
int walk_from(const struct walker *walker, const char *path);

/* Tells a file from any other of its file system, wherever it is moved. Empty if there is none. */
struct file_identity {
    char text[64]; /* Starts with the inode's number. */
};

struct file_identity identity_at(int folder, const char *name);
/* The status of an absolute path that holds no link, except perhaps as its last part. */
int stat_no_links(const char *path, struct stat *st);

struct fd_path {
    char text[32];
};

/* For calls that take no descriptor. */
struct fd_path path_of_fd(int fd);
