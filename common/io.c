#include "common/io.h"

#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int write_all(int fd, const void *bytes, size_t len)
{
    const char *at = bytes;
    while (len > 0) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, at, len));
        if (n < 0 && errno == EAGAIN) {
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
            continue;
        }
        if (n < 0)
            return -1;
        at += n;
        len -= (size_t)n;
    }
    return 0;
}

ssize_t read_some(int fd, struct buf *buf)
{
    char block[32 * KIB];
    ssize_t n = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)));
    if (n < 0)
        return -1;
    int added = buf_add(buf, block, (size_t)n);
    explicit_bzero(block, (size_t)n);
    if (added < 0) {
        errno = EFBIG;
        return -1;
    }
    return n;
}

int read_all(int fd, struct buf *buf)
{
    ssize_t n = 0;
    do
        n = read_some(fd, buf);
    while (n > 0);
    return (int)n;
}

ssize_t copy_bytes(int to, int from, size_t most)
{
    size_t done = 0;
    for (ssize_t n = 1; n > 0 && done < most; done += (size_t)n)
        if ((n = TEMP_FAILURE_RETRY(sendfile(to, from, NULL, most - done))) < 0)
            return -1;
    return (ssize_t)done;
}

int read_regular(int fd, struct buf *buf)
{
    struct stat st;
    if (fstat(fd, &st) < 0)
        return -1;
    if (!S_ISREG(st.st_mode)) {
        errno = S_ISDIR(st.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    /* Growing step by step would copy and erase a large file several times. */
    if ((uint64_t)st.st_size <= buf->max - buf->len)
        (void)buf_reserve(buf, (size_t)st.st_size);
    return read_all(fd, buf);
}

int read_file(int dir, const char *path, struct buf *buf)
{
    AUTO_CLOSE int fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? -1 : read_regular(fd, buf);
}

int open_no_links(int dir, const char *path, int flags, mode_t mode)
{
    struct open_how how = {
        .flags = (unsigned)flags | O_CLOEXEC,
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = RESOLVE_NO_SYMLINKS,
    };
    return (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));
}

int read_file_no_links(int dir, const char *path, struct buf *buf)
{
    AUTO_CLOSE int fd = open_no_links(dir, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    return fd < 0 ? -1 : read_regular(fd, buf);
}

int open_made_folder(int dir, const char *path, mode_t mode)
{
    int fd = open_no_links(dir, path[0] ? path : ".", O_PATH | O_DIRECTORY, 0);
    if (fd >= 0 || errno != ENOENT)
        return fd;

    AUTO_FREE char *parts = xstrdup(path);
    AUTO_CLOSE int at = open_no_links(dir, path[0] == '/' ? "/" : ".", O_PATH | O_DIRECTORY, 0);
    char *rest = NULL;
    for (char *part = strtok_r(parts, "/", &rest); part && at >= 0; part = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int parent = take_fd(&at);
        at = open_no_links(parent, part, O_PATH | O_DIRECTORY, 0);
        if (at < 0 && errno == ENOENT && (mkdirat(parent, part, mode) == 0 || errno == EEXIST))
            at = open_no_links(parent, part, O_PATH | O_DIRECTORY, 0);
    }
    return take_fd(&at);
}

DIR *open_listing(int dir, const char *path)
{
    AUTO_CLOSE int fd = open_no_links(dir, path, O_RDONLY | O_DIRECTORY, 0);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        (void)take_fd(&fd);
    return listing;
}

struct dirent *next_entry(DIR *listing)
{
    struct dirent *entry = NULL;
    do
        entry = listing ? readdir(listing) : NULL;
    while (entry && (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..")));
    return entry;
}

void close_listing(DIR **listing)
{
    int saved = errno;
    if (*listing)
        closedir(TAKE(*listing));
    errno = saved;
}

int create_file(int dir, const char *name, mode_t mode, const void *bytes, size_t len)
{
    AUTO_CLOSE int fd = open_no_links(dir, name, O_WRONLY | O_CREAT | O_EXCL, mode);
    return fd < 0 ? -1 : write_all(fd, bytes, len);
}

enum placing {
    PLACE_REPLACING = 1 << 0,
    PLACE_DURABLY = 1 << 1,
};

static int place_file(int dir, const char *name, mode_t mode, const void *bytes, size_t len, unsigned how)
{
    char suffix[17];
    if (random_hex(suffix, sizeof(suffix)) < 0)
        return -1;
    AUTO_FREE char *draft = xasprintf("%s.%s.tmp", name, suffix);
    AUTO_CLOSE int fd = open_no_links(dir, draft, O_WRONLY | O_CREAT | O_EXCL, mode);
    int r = fd < 0 || write_all(fd, bytes, len) < 0 || ((how & PLACE_DURABLY) && fdatasync(fd) < 0) ? -1 : 0;
    /* A draft that is still open for writing could not be run. */
    close_fd(&fd);
    if (r == 0)
        r = how & PLACE_REPLACING ? renameat(dir, draft, dir, name) : linkat(dir, draft, dir, name, 0);
    int saved = errno;
    if (r < 0 || !(how & PLACE_REPLACING))
        (void)unlinkat(dir, draft, 0);
    errno = saved;
    return r;
}

int replace_file(int dir, const char *name, mode_t mode, const void *bytes, size_t len)
{
    return place_file(dir, name, mode, bytes, len, PLACE_REPLACING);
}

int create_file_durably(int dir, const char *name, const void *bytes, size_t len)
{
    return place_file(dir, name, 0600, bytes, len, PLACE_DURABLY);
}

int replace_file_durably(int dir, const char *name, const void *bytes, size_t len)
{
    return place_file(dir, name, 0600, bytes, len, PLACE_REPLACING | PLACE_DURABLY);
}

int lock_folder(int dir)
{
    AUTO_CLOSE int lock = openat(dir, ".", O_RDONLY | O_CLOEXEC);
    return lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0 ? -1 : take_fd(&lock);
}

int memory_file(const char *name, const void *bytes, size_t len)
{
    AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0 || write_all(fd, bytes, len) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return -1;
    return take_fd(&fd);
}

union fd_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(IO_FDS_MAX * sizeof(int))];
};

int send_with_fds(int socket, const void *bytes, size_t len, const int *fds, size_t count)
{
    union fd_room room = {0};
    struct iovec part = {.iov_base = (void *)bytes, .iov_len = len};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    if (count > IO_FDS_MAX) {
        errno = EMFILE;
        return -1;
    }
    if (count > 0) {
        message.msg_control = &room;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
        room.header.cmsg_level = SOL_SOCKET;
        room.header.cmsg_type = SCM_RIGHTS;
        room.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(room.bytes + CMSG_LEN(0), fds, count * sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

ssize_t receive_with_fds(int socket, void *bytes, size_t size, int *fds, size_t *count)
{
    union fd_room room = {0};
    struct iovec part = {.iov_base = bytes, .iov_len = size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &room};

    /* With exactly this much room, the kernel itself closes any further descriptors. */
    message.msg_controllen = CMSG_LEN((*count < IO_FDS_MAX ? *count : IO_FDS_MAX) * sizeof(int));
    *count = 0;
    ssize_t n = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (n >= 0 && CMSG_FIRSTHDR(&message) && room.header.cmsg_type == SCM_RIGHTS) {
        *count = (room.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds, room.bytes + CMSG_LEN(0), *count * sizeof(int));
    }
    return n;
}

int set_nonblocking(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    return flags < 0 ? -1 : fcntl(fd, F_SETFL, flags | O_NONBLOCK);
}

size_t raise_file_limit(void)
{
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

int random_hex(char *hex, size_t size)
{
    unsigned char bytes[32];
    size_t len = size / 2;
    if (len > sizeof(bytes) || getrandom(bytes, len, 0) != (ssize_t)len)
        return -1;
    text_hex(bytes, len, hex);
    explicit_bzero(bytes, len);
    return 0;
}
