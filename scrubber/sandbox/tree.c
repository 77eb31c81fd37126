#include "scrubber/sandbox/tree.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/sandbox/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/mount.h>

static unsigned attributes_of(unsigned flags)
{
    return MOUNT_ATTR_NOSUID | (flags & MOUNT_WRITABLE ? 0 : MOUNT_ATTR_RDONLY) |
           (flags & MOUNT_DEVICE ? 0 : MOUNT_ATTR_NODEV);
}

static int set_attributes(int mount, unsigned how, struct mount_attr attributes)
{
    return (int)syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH | how, &attributes, sizeof(attributes));
}

/* A detached copy of what is at `path`, which exchanges no later mounts with its origin. */
static int detach(int dir, const char *path, unsigned flags)
{
    AUTO_CLOSE int source = open_no_links(dir, path, O_PATH, 0);
    AUTO_CLOSE int tree =
        source < 0 ? -1
                   : (int)syscall(SYS_open_tree, source, "",
                                  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    if (tree < 0 ||
        set_attributes(tree, AT_RECURSIVE,
                       (struct mount_attr){.attr_set = attributes_of(flags), .propagation = MS_PRIVATE}) < 0)
        return -1;
    return take_fd(&tree);
}

/* The last owner's map is kept, since most trees have the same one. */
struct owner_map {
    uid_t uid;
    gid_t gid;
    int fd;
};

static int map_owner(const struct plan *plan, const struct mount *mount, struct owner_map *map,
                     struct error *error)
{
    struct stat st;
    if (fstat(mount->fd, &st) < 0)
        return fail_errno(error, "cannot inspect %s", mount->source);
    if (map->fd < 0 || map->uid != st.st_uid || map->gid != st.st_gid) {
        close_fd(&map->fd);
        *map = (struct owner_map){st.st_uid, st.st_gid,
                                  identity_owner_map(&plan->user, st.st_uid, st.st_gid, error)};
    }
    if (map->fd < 0)
        return -1;
    /* Unmapped, what is read-only still shows as it would to any user. */
    struct mount_attr mapped = {.attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (unsigned)map->fd};
    if (set_attributes(mount->fd, AT_RECURSIVE, mapped) == 0 || set_attributes(mount->fd, 0, mapped) == 0 ||
        !(mount->flags & MOUNT_WRITABLE))
        return 0;
    return fail(
        error,
        "cannot map the ownership of %s (%s), as a sandbox that root starts needs; put it on ext4, XFS or "
        "Btrfs (in a container, on a volume), or run stint as an ordinary user",
        mount->source, strerror(errno));
}

int tree_gather(struct plan *plan, struct error *error)
{
    struct owner_map map = {.fd = -1};
    int r = 0;
    for (size_t i = 0; r == 0 && i < plan->mounts.count; i++) {
        struct mount *mount = plan->mounts.items[i];
        if (mount->kind != MOUNT_BIND)
            continue;
        mount->fd = detach(AT_FDCWD, mount->source, mount->flags);
        if (mount->fd < 0 && !((mount->flags & MOUNT_OPTIONAL) && (errno == ENOENT || errno == EACCES)))
            r = fail_errno(error, "cannot mount %s", mount->source);
        else if (mount->fd >= 0 && plan->user.is_root && (mount->flags & MOUNT_OWN))
            r = map_owner(plan, mount, &map, error);
    }
    close_fd(&map.fd);
    return r;
}

static int new_file_system(const char *type, const char *option, mode_t mode, unsigned flags)
{
    char octal[8];
    (void)snprintf(octal, sizeof(octal), "%o", mode & 07777);
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "source", type, 0) < 0 ||
        (option && syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, option, octal, 0) < 0) ||
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes_of(flags));
}

static int attach(int tree, int dir, const char *name)
{
    AUTO_CLOSE int place = open_no_links(dir, name, O_PATH, 0);
    return place < 0 ? -1
                     : (int)syscall(SYS_move_mount, tree, "", place, "",
                                    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* The kernel copies the tail, which so never passes through stint's memory. */
static int write_file(int folder, const char *name, const struct mount *mount)
{
    AUTO_CLOSE int fd = open_no_links(folder, name, O_WRONLY | O_CREAT | O_EXCL, mount->mode);
    if (fd < 0 || write_all(fd, mount->content.data, mount->content.len) < 0)
        return -1;
    return mount->fd >= 0 && copy_bytes(fd, mount->fd, MOUNT_CONTENT_MAX) < 0 ? -1 : 0;
}

/* A file that exists only as a mount. */
static int detached_file(int root, const struct mount *mount)
{
    if (write_file(root, ".file", mount) < 0)
        return -1;
    return detach(root, ".file", mount->flags);
}

static int make_tree(int root, struct mount *mount)
{
    switch (mount->kind) {
    case MOUNT_TMPFS:
        return new_file_system("tmpfs", "mode", mount->mode, mount->flags | MOUNT_WRITABLE);
    case MOUNT_KERNEL:
        return new_file_system(mount->source, text_equal(mount->source, "devpts") ? "ptmxmode" : NULL, 0666,
                               mount->flags);
    case MOUNT_FILE:
        return detached_file(root, mount);
    case MOUNT_ALIAS:
        return detach(root, mount->source + 1, mount->flags);
    default:
        errno = ENOENT;
        return take_fd(&mount->fd);
    }
}

/* In a lasting folder, an earlier sandbox may have left anything in the way. It is moved aside, not lost. */
static int move_aside(int folder, const char *name)
{
    char suffix[9];
    AUTO_FREE char *aside =
        random_hex(suffix, sizeof(suffix)) < 0 ? NULL : xasprintf("%.200s.in-the-way-%s", name, suffix);
    return aside ? renameat(folder, name, folder, aside) : -1;
}

static int make_entry(int folder, const char *name, mode_t type, mode_t mode)
{
    for (int try = 0; try < 3; try++) {
        struct stat st;
        if ((type == S_IFDIR ? mkdirat(folder, name, mode) : mknodat(folder, name, type | mode, 0)) == 0)
            return 0;
        if (errno == EACCES && fchmodat(folder, ".", 0700, 0) == 0)
            continue;
        if (errno != EEXIST || fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            return -1;
        if ((st.st_mode & S_IFMT) == type)
            return 0;
        (void)move_aside(folder, name);
    }
    return -1;
}

static int open_folder(int root, const char *folder, bool may_make)
{
    AUTO_FREE char *path = xstrdup(folder);
    AUTO_CLOSE int at = open_no_links(root, path[1] ? path + 1 : ".", O_PATH | O_DIRECTORY, 0);
    if (at >= 0 || !may_make)
        return take_fd(&at);

    at = dup(root);
    char *rest = NULL;
    for (char *part = strtok_r(path, "/", &rest); part && at >= 0; part = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int parent = take_fd(&at);
        at = open_no_links(parent, part, O_PATH | O_DIRECTORY, 0);
        if (at < 0 && make_entry(parent, part, S_IFDIR, 0755) == 0)
            at = open_no_links(parent, part, O_PATH | O_DIRECTORY, 0);
    }
    return take_fd(&at);
}

/* Neighbours in the list mostly share their folder, and nothing is mounted on it between them. */
struct parent {
    char *path;
    int fd;
};

static void parent_clear(struct parent *parent)
{
    free(TAKE(parent->path));
    close_fd(&parent->fd);
}

static int parent_of(int root, const char *target, bool may_make, struct parent *parent)
{
    AUTO_FREE char *path = path_parent(target);
    if (parent->fd >= 0 && text_equal(parent->path, path))
        return parent->fd;
    parent_clear(parent);
    parent->fd = open_folder(root, path, may_make);
    parent->path = TAKE(path);
    return parent->fd;
}

static int make_link(int folder, const char *name, const char *text)
{
    if (symlinkat(text, folder, name) == 0)
        return 0;
    char old[PATH_MAX] = {0};
    if (errno != EEXIST || (readlinkat(folder, name, old, sizeof(old) - 1) > 0 && text_equal(old, text)))
        return errno == EEXIST ? 0 : -1;
    if (unlinkat(folder, name, 0) < 0 && move_aside(folder, name) < 0)
        return -1;
    return symlinkat(text, folder, name) < 0 && errno != EEXIST ? -1 : 0;
}

/*
 * The kernel refuses to rename what is a mount point anywhere in the namespace. So the pins go on one copy of
 * the tree, and a second copy on top hides them: files still move freely into and out of a pinned folder.
 */
static int pin_all(int tree, const struct mount *mount, int folder, const char *name)
{
    AUTO_CLOSE int top = detach(tree, ".", mount->flags);
    const char *path = NULL;
    json_t *value = NULL;
    json_object_foreach (mount->pins, path, value) {
        AUTO_CLOSE int at = open_no_links(tree, path, O_PATH | O_NOFOLLOW, 0);
        AUTO_CLOSE int pin =
            at < 0 ? -1
                   : (int)syscall(SYS_open_tree, at, "",
                                  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
        if (at >= 0 && (pin < 0 || syscall(SYS_move_mount, pin, "", at, "",
                                           MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0))
            return -1;
    }
    return top < 0 ? -1 : attach(top, folder, name);
}

/* `cover` is the entry that the target lies in, or NULL for the root. */
static int place(int root, struct mount *mount, const struct mount *cover, struct parent *parent)
{
    bool scratch = !cover || (cover->flags & MOUNT_SCRATCH);
    const char *name = path_name(mount->target);
    int folder = parent_of(root, mount->target, scratch, parent);
    if (folder < 0)
        return -1;
    if (mount->kind == MOUNT_FOLDER)
        return scratch ? make_entry(folder, name, S_IFDIR, mount->mode) : 0;
    if (mount->kind == MOUNT_LINK)
        return scratch ? make_link(folder, name, mount->source) : 0;
    if (mount->kind == MOUNT_FILE && (!cover || cover->kind == MOUNT_TMPFS))
        return write_file(folder, name, mount);

    AUTO_CLOSE int tree = make_tree(root, mount);
    struct stat st;
    int r = tree < 0 || fstat(tree, &st) < 0 ? -1 : 0;
    if (r == 0 && scratch)
        r = make_entry(folder, name, S_ISDIR(st.st_mode) ? S_IFDIR : S_IFREG,
                       S_ISDIR(st.st_mode) ? 0755 : 0600);
    /* In the sandbox's own root, nobody else can have put a link in the new entry's place. */
    if (r == 0)
        r = cover ? attach(tree, folder, name)
                  : (int)syscall(SYS_move_mount, tree, "", folder, name, MOVE_MOUNT_F_EMPTY_PATH);
    if (r == 0 && mount->pins)
        r = pin_all(tree, mount, folder, name);
    int saved = errno;
    if (mount->kind == MOUNT_FILE)
        (void)unlinkat(root, ".file", 0);
    if (mount->kind == MOUNT_TMPFS)
        mount->fd = take_fd(&tree);
    errno = saved;
    return r;
}

static const struct mount *cover_of(const struct mounts *mounts, const struct mount *mount)
{
    AUTO_FREE char *parent = path_parent(mount->target);
    return mounts_covering(mounts, parent);
}

/* Each folder of the root is built whole in one of the first two rounds. */
enum round {
    ROUND_MIRRORED, /* Those in which the keeper has something to fill. */
    ROUND_OTHERS,
    ROUND_ALIASES,
};

static json_t *mirrored_tops(const struct survey *survey)
{
    json_t *tops = json_array();
    json_t *lists[] = {survey->covers, survey->copies};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        JSON_EACH (item, lists[i]) {
            const char *path = json_string_value(item);
            AUTO_FREE char *top = xstrndup(path, 1 + strcspn(path + 1, "/"));
            json_list_add(tops, top);
        }
    return tops;
}

static enum round round_of(const struct mount *mount, json_t *mirrored)
{
    if (mount->kind == MOUNT_ALIAS)
        return ROUND_ALIASES;
    JSON_EACH (top, mirrored)
        if (path_below(mount->target, json_string_value(top)))
            return ROUND_MIRRORED;
    return ROUND_OTHERS;
}

static int place_all(int root, struct plan *plan, enum round round, struct error *error)
{
    const struct mounts *mounts = &plan->mounts;
    json_auto_t *mirrored = mirrored_tops(&plan->survey);
    CLEANUP(parent_clear) struct parent parent = {.fd = -1};
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount *mount = mounts->items[i];
        if (round_of(mount, mirrored) != round || place(root, mount, cover_of(mounts, mount), &parent) == 0)
            continue;
        bool absent = errno == ENOENT || errno == ENOTDIR || errno == ELOOP || mount->kind == MOUNT_KERNEL;
        if (!absent || !(mount->flags & MOUNT_OPTIONAL))
            return fail_errno(error, "cannot mount %s", mount->target);
    }
    return 0;
}

static int seal(int root, const struct mounts *mounts)
{
    const struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = mounts->items[i];
        if (mount->kind == MOUNT_TMPFS && mount->fd >= 0 && !(mount->flags & MOUNT_WRITABLE) &&
            set_attributes(mount->fd, 0, read_only) < 0)
            return -1;
    }
    return set_attributes(root, 0, read_only);
}

int tree_begin(struct plan *plan, struct error *error)
{
    /* Stacked on the old root, which stays in place until the end: the kernel allows a new /proc only beside
     * it. */
    AUTO_CLOSE int root = new_file_system("tmpfs", "mode", 0755, MOUNT_WRITABLE);
    if (root < 0 || attach(root, AT_FDCWD, "/") < 0)
        return fail_errno(error, "cannot mount the sandbox's root");
    mode_t mask = umask(0);
    int r = place_all(root, plan, ROUND_MIRRORED, error);
    umask(mask);
    return r < 0 ? -1 : take_fd(&root);
}

int tree_enter(int root, struct plan *plan, struct error *error)
{
    mode_t mask = umask(0);
    int r = place_all(root, plan, ROUND_OTHERS, error) < 0 ? -1 : place_all(root, plan, ROUND_ALIASES, error);
    umask(mask);
    if (r < 0)
        return -1;
    if (seal(root, &plan->mounts) < 0 || fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0)
        return fail_errno(error, "cannot enter the sandbox's root");
    return chdir(plan->workspace.cwd) < 0 ? fail_errno(error, "cannot enter %s", plan->workspace.cwd) : 0;
}

int tree_make_read_only(const char *path)
{
    AUTO_CLOSE int tree = detach(AT_FDCWD, path, 0);
    return tree < 0 ? -1 : attach(tree, AT_FDCWD, path);
}

int tree_add_late(struct mount *mount)
{
    if (mount->kind == MOUNT_TMPFS) {
        AUTO_CLOSE int empty = new_file_system("tmpfs", "mode", mount->mode, 0);
        return empty < 0 ? -1 : attach(empty, AT_FDCWD, mount->target);
    }
    /* Older kernels copy only what is attached. The command cannot fill or change this place, unlike /tmp. */
    AUTO_CLOSE int scratch = new_file_system("tmpfs", "mode", 0700, MOUNT_WRITABLE);
    if (scratch < 0 || attach(scratch, AT_FDCWD, TREE_SCRATCH) < 0) {
        errno = EIO;
        return -1;
    }
    umask(0);
    AUTO_CLOSE int file = detached_file(scratch, mount);
    int r = file < 0 ? -1 : attach(file, AT_FDCWD, mount->target);
    int saved = errno;
    (void)umount2(TREE_SCRATCH, MNT_DETACH);
    errno = saved;
    return r;
}
