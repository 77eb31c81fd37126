#include "scrubber/workspace/walk.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEPTH_MAX 128
#define BLOCK_SIZE (32 * KIB)
/* With room for one more name, and for the names in a git folder. */
#define FOLDER_PATH_MAX (PATH_MAX - 2 * NAME_MAX)

struct walk {
    const struct walker *walker;
    char path[PATH_MAX];
};

static int list(struct walk *walk, int fd, size_t len, int depth);

static int descend(struct walk *walk, const struct walk_entry *entry, int depth)
{
    size_t len = strlen(walk->path);
    errno = ENAMETOOLONG;
    AUTO_CLOSE int fd =
        depth > DEPTH_MAX || len > FOLDER_PATH_MAX
            ? -1
            : openat(entry->folder, entry->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    /* Without the right to search it, a folder's names could be listed and none of them examined. */
    return fd < 0 || faccessat(fd, ".", X_OK, 0) < 0 ? -1 : list(walk, fd, len, depth + 1);
}

static void step(struct walk *walk, struct walk_entry entry, int depth)
{
    const struct walker *walker = walk->walker;
    struct stat st;
    if (entry.type == DT_UNKNOWN) {
        if (fstatat(entry.folder, entry.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            return;
        entry.type = (unsigned char)IFTODT(st.st_mode);
        entry.inode = st.st_ino;
    }
    if (!walker->visit(walker->data, &entry) || entry.type != DT_DIR)
        return;
    for (int tries = 2; tries > 0 && descend(walk, &entry, depth) < 0; tries--)
        if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP || !walker->blocked ||
            !walker->blocked(walker->data, &entry, errno))
            return;
}

static int list(struct walk *walk, int fd, size_t len, int depth)
{
    if (walk->walker->enter)
        walk->walker->enter(walk->walker->data, fd, walk->path);
    AUTO_FREE char *block = xmalloc(BLOCK_SIZE);
    ssize_t size = 0;
    while ((size = getdents64(fd, block, BLOCK_SIZE)) > 0) {
        const struct dirent64 *found = NULL;
        for (ssize_t at = 0; at < size; at += found->d_reclen) {
            found = (const struct dirent64 *)(void *)(block + at);
            const char *name = found->d_name;
            walk->path[len] = '/';
            if ((name[0] != '.' || (name[1] && !text_equal(name, ".."))) &&
                text_copy(walk->path + len + 1, PATH_MAX - len - 1, name, strlen(name)) == 0)
                step(walk, (struct walk_entry){fd, walk->path, name, found->d_type, found->d_ino}, depth);
        }
    }
    walk->path[len] = '\0';
    return (int)size;
}

static int depth_of(const char *path)
{
    int depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

int walk_below(const struct walker *walker, const char *path)
{
    struct walk walk = {.walker = walker};
    AUTO_CLOSE int fd = open_no_links(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0 || text_copy(walk.path, FOLDER_PATH_MAX, path, strlen(path)) < 0)
        return -1;
    return list(&walk, fd, strlen(path), depth_of(path));
}

int walk_from(const struct walker *walker, const char *path)
{
    struct walk walk = {.walker = walker};
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = open_no_links(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
    struct stat st;
    if (folder < 0 || fstatat(folder, path_name(path), &st, AT_SYMLINK_NOFOLLOW) < 0 ||
        text_copy(walk.path, PATH_MAX, path, strlen(path)) < 0)
        return -1;
    step(
        &walk,
        (struct walk_entry){folder, walk.path, path_name(path), (unsigned char)IFTODT(st.st_mode), st.st_ino},
        depth_of(parent));
    return 0;
}

struct file_identity identity_at(int folder, const char *name)
{
    struct file_identity identity = {""};
    AUTO_CLOSE int fd = open_no_links(folder, name, O_PATH | O_NOFOLLOW, 0);
    struct statx st;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &st) < 0)
        return identity;
    /* Inode numbers are used again at once. */
    struct statx_timestamp born = st.stx_mask & STATX_BTIME ? st.stx_btime : (struct statx_timestamp){0};
    (void)snprintf(identity.text, sizeof(identity.text), "%llu-%lld.%u", st.stx_ino, born.tv_sec,
                   born.tv_nsec);
    return identity;
}

int stat_no_links(const char *path, struct stat *st)
{
    AUTO_CLOSE int fd = open_no_links(AT_FDCWD, path, O_PATH | O_NOFOLLOW, 0);
    return fd < 0 ? -1 : fstat(fd, st);
}

struct fd_path path_of_fd(int fd)
{
    struct fd_path path;
    (void)snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}
