/* Reads and writes one side of a mirror. The inner side is hostile, so no link is followed on either. */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define FILE_MAX (64 * MIB)
#define NS_PER_S INT64_C(1000000000)
/* Smaller files are always read: two writes within one tick of the clock can leave the same stamp. */
#define STAMP_TRUSTED_SIZE ((off_t)MIB)

/* Root's files must belong to the folder's owner, which inside is the only owner that there can be. */
static bool act_as_owner(const struct mirror *mirror, enum side side)
{
    if (!mirror->keeper->plan->user.is_root)
        return false;
    (void)setfsgid(mirror->gids[side]);
    (void)setfsuid(mirror->uids[side]);
    return true;
}

static void act_as_self(const bool *acting)
{
    int saved = errno;
    if (*acting) {
        (void)setfsuid(geteuid());
        (void)setfsgid(getegid());
    }
    errno = saved;
}

#define AS_OWNER(mirror, side) UNUSED CLEANUP(act_as_self) bool acting = act_as_owner(mirror, side)

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec < 0 || time.tv_sec > INT64_MAX / NS_PER_S - 1 ? 0
                                                                     : time.tv_sec * NS_PER_S + time.tv_nsec;
}

static json_t *stamp_of(const struct stat *st)
{
    return json_pack("[I I I]", (json_int_t)st->st_ino, (json_int_t)st->st_size,
                     (json_int_t)nanoseconds(st->st_ctim));
}

static size_t most_bytes(const char *path)
{
    return text_equal(path, "index") || text_after(path, "sharedindex.") ? GIT_INDEX_MAX : FILE_MAX;
}

static const char *remedy_for_size(const struct mirror *mirror, const char *path)
{
    static const char *const lists[] = {"index", "sharedindex.*", "packed-refs", NULL};
    if (!mirror->is_git)
        return GUARDED_FILE_REMEDY;
    if (text_matches_any(path, lists))
        return "use a clone with a sparse index, or with fewer refs";
    /* Its lines are the stashes themselves. */
    if (text_equal(path, "logs/refs/stash"))
        return "drop the stashes that you no longer need";
    return text_after(path, "logs/") ? "shorten it with `git reflog expire`"
                                     : "shorten it, or move it elsewhere";
}

/* git inside would take what is missing for deleted, so no run starts without it. */
static void note_oversized(const struct mirror *mirror, const char *path)
{
    struct keeper *keeper = mirror->keeper;
    AUTO_FREE char *whole = path_join(mirror->path, path);
    AUTO_FREE char *reason =
        xasprintf("it " TOO_LARGE_TO_COPY, most_bytes(path) / MIB, remedy_for_size(mirror, path));
    if (keeper->running)
        report(keeper, "skipped", whole, reason);
    else
        keeper_fail(keeper, "%s " TOO_LARGE_TO_COPY, whole, most_bytes(path) / MIB,
                    remedy_for_size(mirror, path));
}

char *version_why_oversized(const struct mirror *mirror, const char *path)
{
    return xasprintf("it grew to over %zu MiB inside, too large to carry out; %s", most_bytes(path) / MIB,
                     remedy_for_size(mirror, path));
}

static json_t *read_bytes(int folder, int place, const struct stat *st)
{
    if (!S_ISREG(st->st_mode) && !S_ISLNK(st->st_mode))
        return NULL;
    AUTO_FREE char *bytes = xmalloc((size_t)st->st_size + 1);
    AUTO_CLOSE int fd =
        S_ISREG(st->st_mode) ? openat(folder, path_of_fd(place).text, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t len = S_ISLNK(st->st_mode) ? readlinkat(place, "", bytes, (size_t)st->st_size)
                                       : read(fd, bytes, (size_t)st->st_size);
    return len < 0 ? NULL : json_stringn_nocheck(bytes, (size_t)len);
}

/* A masked file that `git add` took for an empty one would wipe the real one at a later checkout. */
static json_t *with_masks_excluded(const struct mirror *mirror, json_t *version)
{
    json_t *lines = json_object_get(mirror->keeper->excluded, mirror->path);
    if (!lines)
        return version;
    AUTO_BUF struct buf text = BUF(2 * FILE_MAX);
    buf_printf(&text, "%s\n", bytes_of(json_object_get(version, "bytes")));
    const char *line = NULL;
    json_t *value = NULL;
    json_object_foreach (lines, line, value)
        buf_printf(&text, "%s\n", line);
    json_decref(version);
    return json_pack("{so si}", "bytes", json_bytes(buf_text(&text)), "mode", S_IFREG | 0644);
}

/* What a private copy shows in the place of a secret; NULL if the file is none. */
static json_t *masked_bytes(const struct mirror *mirror, const char *path, const struct stat *st)
{
    struct plan *plan = mirror->keeper->plan;
    AUTO_FREE char *whole = path_join(mirror->path, path);
    AUTO_FREE char *parent = path_parent(whole);
    AUTO_CLOSE int folder = mirror->is_git ? -1 : open_no_links(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0);
    struct walk_entry entry = {folder, whole, path_name(whole), (unsigned char)IFTODT(st->st_mode),
                               st->st_ino};
    json_auto_t *mask = folder >= 0 && mirror->keeper->running ? secret_mask_for(plan, &entry, true) : NULL;
    if (!mask && !survey_why_hidden(plan, whole))
        return NULL;
    return json_bytes(json_text_or(mask ? mask : json_object_get(plan->survey.masks, whole), "content", ""));
}

static json_t *read_version(struct mirror *mirror, enum side side, const char *path)
{
    AUTO_CLOSE int place = open_no_links(mirror->fds[side], path, O_PATH | O_NOFOLLOW, 0);
    struct stat st;
    if (place < 0 || fstat(place, &st) < 0)
        return errno == ENOENT || errno == ENOTDIR ? NULL : json_object();
    if (S_ISDIR(st.st_mode))
        return NULL;
    json_auto_t *stamp = stamp_of(&st);
    json_t *seen = json_object_get(mirror->seen[side], path);
    if (st.st_size >= STAMP_TRUSTED_SIZE && json_equal(stamp, json_object_get(seen, "stamp")))
        return json_incref(seen);
    json_t *bytes = side == OUTER ? masked_bytes(mirror, path, &st) : NULL;
    bool oversized = !bytes && (size_t)st.st_size > most_bytes(path);
    if (oversized && side == OUTER)
        note_oversized(mirror, path);
    if (!bytes && !oversized)
        bytes = read_bytes(mirror->fds[side], place, &st);
    return json_pack("{so* si sI sO so*}", "bytes", bytes, "mode", (int)st.st_mode, "mtime",
                     (json_int_t)nanoseconds(st.st_mtim), "stamp", stamp, "oversized",
                     oversized ? json_true() : NULL);
}

json_t *version_read(struct mirror *mirror, enum side side, const char *path)
{
    json_t *version = read_version(mirror, side, path);
    return side == OUTER && mirror->is_git && text_equal(path, "info/exclude")
               ? with_masks_excluded(mirror, version)
               : version;
}

bool versions_equal(const json_t *a, const json_t *b)
{
    const json_t *left = json_object_get(a, "bytes");
    const json_t *right = json_object_get(b, "bytes");
    if (!a || !b)
        return a == b;
    return (left == right || json_equal(left, right)) &&
           !((json_number_at(a, "mode") ^ json_number_at(b, "mode")) & (S_IFMT | S_IXUSR));
}

int side_folder(const struct mirror *mirror, enum side side, const char *path)
{
    AS_OWNER(mirror, side);
    return open_made_folder(mirror->fds[side], path, 0777);
}

static int parent_folder(const struct mirror *mirror, enum side side, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return side_folder(mirror, side, parent);
}

static int create(int folder, const char *name, const json_t *version)
{
    const json_t *bytes = json_object_get(version, "bytes");
    int64_t mtime = json_number_at(version, "mtime");
    mode_t mode = (mode_t)json_number_at(version, "mode");
    if (S_ISLNK(mode))
        return symlinkat(bytes_of(bytes), folder, name);
    AUTO_CLOSE int fd = open_no_links(folder, name, O_WRONLY | O_CREAT | O_EXCL, mode & 0777);
    if (fd < 0 || write_all(fd, bytes_of(bytes), json_string_length(bytes)) < 0)
        return -1;
    /* git takes the index's own time into account when it asks whether a file has changed. */
    return mtime ? futimens(
                       fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {mtime / NS_PER_S, mtime % NS_PER_S}})
                 : 0;
}

static json_t *stamp_at(int folder, const char *name)
{
    struct stat st;
    return fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0 ? NULL : stamp_of(&st);
}

bool version_is_locked(const struct mirror *mirror, enum side side, const char *path)
{
    AUTO_FREE char *lock = xasprintf("%s.lock", path);
    AUTO_CLOSE int fd = mirror->is_git ? open_no_links(mirror->fds[side], lock, O_PATH | O_NOFOLLOW, 0) : -1;
    return fd >= 0;
}

/* git fails if it meets this lock, so everything that takes time has been done before. */
static int swap_in(int folder, const char *name, const char *prepared, const json_t *expected, bool locking)
{
    AUTO_FREE char *lock = xasprintf("%s.lock", name);
    if (locking && mknodat(folder, lock, S_IFREG | 0644, 0) < 0) {
        errno = errno == EEXIST ? EBUSY : errno;
        return -1;
    }
    json_auto_t *stamp = stamp_at(folder, name);
    const json_t *wanted = json_object_get(expected, "stamp");
    int r = -1;
    errno = EBUSY;
    if (stamp == wanted || json_equal(stamp, wanted))
        r = prepared ? renameat(folder, prepared, folder, name) : unlinkat(folder, name, 0);
    int saved = errno;
    if (locking)
        (void)unlinkat(folder, lock, 0);
    errno = saved;
    return r;
}

/* git passes over names that end so, even among refs. */
static char *temporary_name(const struct mirror *mirror)
{
    return xasprintf("stint-%s.lock", mirror->keeper->plan->run);
}

int version_write(struct mirror *mirror, enum side side, const char *path, json_t *version,
                  const json_t *expected)
{
    AUTO_CLOSE int folder = parent_folder(mirror, side, path);
    AUTO_FREE char *prepared = version ? temporary_name(mirror) : NULL;
    const char *name = path_name(path);
    AS_OWNER(mirror, side);
    bool unobserved = side == INNER && !mirror->keeper->running && version && !expected;
    int r = folder < 0 || (version && create(folder, unobserved ? name : prepared, version) < 0) ? -1 : 0;
    if (r == 0 && !unobserved)
        r = swap_in(folder, name, prepared, expected, mirror->is_git);
    int saved = errno;
    if (r < 0 && prepared)
        (void)unlinkat(folder, prepared, 0);
    if (r == 0 && version)
        json_object_set_new(version, "stamp", stamp_at(folder, name));
    errno = saved;
    return r;
}

int version_append(struct mirror *mirror, enum side side, const char *path, const struct buf *more)
{
    AS_OWNER(mirror, side);
    AUTO_CLOSE int fd = open_no_links(mirror->fds[side], path, O_WRONLY | O_APPEND | O_NONBLOCK, 0);
    return fd < 0 || write(fd, more->data, more->len) != (ssize_t)more->len ? -1 : 0;
}

int object_copy(struct mirror *mirror, enum side to, const char *path)
{
    AUTO_CLOSE int present = open_no_links(mirror->fds[to], path, O_PATH | O_NOFOLLOW, 0);
    AUTO_CLOSE int from = open_no_links(mirror->fds[!to], path, O_RDONLY | O_NONBLOCK, 0);
    struct stat st;
    if (from < 0 || fstat(from, &st) < 0 || !S_ISREG(st.st_mode))
        return 0;
    /* A file with holes would cost its maker nothing, and the host its whole size. */
    off_t size = st.st_size <= (st.st_blocks + 8) * 512 || to == INNER ? st.st_size : 0;
    /* A shorter copy was taken while the object was still being written. */
    if (present >= 0 && (fstat(present, &st) < 0 || !S_ISREG(st.st_mode) || st.st_size >= size))
        return 0;
    AUTO_CLOSE int folder = parent_folder(mirror, to, path);
    AUTO_FREE char *prepared = temporary_name(mirror);
    AS_OWNER(mirror, to);
    AUTO_CLOSE int fd = open_no_links(folder, prepared, O_WRONLY | O_CREAT | O_EXCL, 0444);
    if (fd >= 0 && copy_bytes(fd, from, (size_t)size) == size &&
        renameat(folder, prepared, folder, path_name(path)) == 0)
        return 0;
    int saved = errno;
    (void)unlinkat(folder, prepared, 0);
    errno = saved;
    return -1;
}
