#include "common/remove.h"

#include "common/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A sandbox that still runs could go on filling the tree. */
#define PASSES_MAX 100000

static DIR *open_up(int dir, const char *name)
{
    return fchmodat(dir, name, 0700, AT_SYMLINK_NOFOLLOW) < 0 ? NULL : open_listing(dir, name);
}

/* Empties one folder. Its subfolders move up into `top`, so that depth costs neither stack nor descriptors.
 */
static int flatten(int top, const char *name)
{
    AUTO_LISTING DIR *listing = open_up(top, name);
    for (const struct dirent *entry = NULL; listing && (entry = next_entry(listing));) {
        char spare[33];
        if (unlinkat(dirfd(listing), entry->d_name, 0) == 0)
            continue;
        if (fchmodat(dirfd(listing), entry->d_name, 0700, AT_SYMLINK_NOFOLLOW) < 0 ||
            random_hex(spare, sizeof(spare)) < 0 || renameat(dirfd(listing), entry->d_name, top, spare) < 0)
            return -1;
    }
    return listing ? unlinkat(top, name, AT_REMOVEDIR) : -1;
}

int remove_tree(int dir, const char *name)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;
    for (int pass = 0; pass < PASSES_MAX; pass++) {
        AUTO_LISTING DIR *top = open_up(dir, name);
        for (const struct dirent *entry = NULL; top && (entry = next_entry(top));)
            if (unlinkat(dirfd(top), entry->d_name, 0) < 0 && errno != ENOENT &&
                flatten(dirfd(top), entry->d_name) < 0)
                return -1;
        if (unlinkat(dir, name, AT_REMOVEDIR) == 0)
            return 0;
        if (!top || errno != ENOTEMPTY)
            return -1;
    }
    return -1;
}
