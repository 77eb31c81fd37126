/* The functions that the library stands in front of. */
#undef _FORTIFY_SOURCE /* It defines some of them in the headers. */

#include "common/util.h"
#include "tests/faults/page.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones. */

#define PAUSE_MOST_MS 120000

/* Declares `next`, the function that the program would have called. */
#define NEXT(name)                                                                                           \
    static __typeof__(name) *next;                                                                           \
    if (!next)                                                                                               \
    *(void **)&next = dlsym(RTLD_NEXT, #name)

static _Thread_local bool in_openssl __attribute__((tls_model("initial-exec")));

static bool fails_with(int number)
{
    errno = number;
    return true;
}

static bool allocation_fails(void)
{
    return page_strikes(in_openssl ? FAULT_OPENSSL : FAULT_ALLOCATION) && fails_with(ENOMEM);
}

void *malloc(size_t size)
{
    NEXT(malloc);
    return allocation_fails() ? NULL : next(size);
}

void *calloc(size_t count, size_t size)
{
    NEXT(calloc);
    return allocation_fails() ? NULL : next(count, size);
}

void *realloc(void *block, size_t size)
{
    NEXT(realloc);
    return size > 0 && allocation_fails() ? NULL : next(block, size);
}

/* A sanitizer's own would not come by realloc. */
void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) && fails_with(ENOMEM) ? NULL : realloc(block, total);
}

typedef void *openssl_malloc(size_t size, const char *file, int line);
int CRYPTO_set_mem_functions(openssl_malloc *allocate, void *reallocate, void *release);
static openssl_malloc *programs_malloc;

static void *marked_malloc(size_t size, const char *file, int line)
{
    in_openssl = true;
    void *block = programs_malloc(size, file, line);
    in_openssl = false;
    return block;
}

int CRYPTO_set_mem_functions(openssl_malloc *allocate, void *reallocate, void *release)
{
    NEXT(CRYPTO_set_mem_functions);
    programs_malloc = allocate;
    return next(marked_malloc, reallocate, release);
}

static bool write_fails(void)
{
    page_measure();
    if (page_strikes(FAULT_PAUSE))
        for (int ms = 0; ms < PAUSE_MOST_MS && page->fault == FAULT_PAUSE; ms++)
            (void)poll(NULL, 0, 1);
    return page_strikes(FAULT_WRITE) && fails_with(EIO);
}

static bool disk_was_full(void)
{
    return page->fault == FAULT_DISK && page->struck && fails_with(ENOSPC);
}

static bool disk_is_full(void)
{
    (void)page_strikes(FAULT_DISK);
    return disk_was_full();
}

static bool is_on_disk(int fd)
{
    struct stat st;
    return page->fault == FAULT_DISK && fd > STDERR_FILENO && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) &&
           st.st_nlink > 0;
}

ssize_t write(int fd, const void *bytes, size_t len)
{
    NEXT(write);
    if (write_fails() || (is_on_disk(fd) && disk_was_full()))
        return -1;
    return next(fd, bytes, is_on_disk(fd) && page_strikes(FAULT_DISK) ? (len + 1) / 2 : len);
}

#define WRITER(type, name, parameters, arguments, also_fails)                                                \
    type name parameters                                                                                     \
    {                                                                                                        \
        NEXT(name);                                                                                          \
        return write_fails() || (also_fails) ? -1 : next arguments;                                          \
    }

/* clang-format off */
WRITER(ssize_t, writev, (int fd, const struct iovec *parts, int count), (fd, parts, count), false)
WRITER(ssize_t, pwrite64, (int fd, const void *bytes, size_t len, off64_t at), (fd, bytes, len, at), false)
WRITER(ssize_t, send, (int fd, const void *bytes, size_t len, int flags), (fd, bytes, len, flags), false)
WRITER(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags), false)
WRITER(int, fsync, (int fd), (fd), disk_is_full())
WRITER(int, fdatasync, (int fd), (fd), disk_is_full())
WRITER(int, mkdirat, (int dir, const char *name, mode_t mode), (dir, name, mode), disk_is_full())
WRITER(int, renameat, (int from, const char *old, int to, const char *name), (from, old, to, name), false)
WRITER(int, unlink, (const char *path), (path), false)
WRITER(int, unlinkat, (int dir, const char *name, int flags), (dir, name, flags), false)
/* clang-format on */

/* stint creates files by openat2, for which libc has no function. */
long syscall(long number, ...)
{
    NEXT(syscall);
    void *a[6];
    va_list args;
    va_start(args, number);
    for (size_t i = 0; i < ARRAY_SIZE(a); i++)
        a[i] = va_arg(args, void *);
    va_end(args);
    bool creates = number == SYS_openat2 && (((const struct open_how *)a[2])->flags & O_CREAT);
    return creates && (write_fails() || disk_is_full()) ? -1
                                                        : next(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

static ssize_t spoil(int fd, unsigned char *bytes, ssize_t len)
{
    int domain = AF_UNIX;
    if (len <= 0 || (page->fault != FAULT_RESET && page->fault != FAULT_GARBLE) ||
        getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)}) < 0 || domain == AF_UNIX)
        return len;
    if (page_strikes(FAULT_GARBLE))
        bytes[len / 2] ^= 1;
    return page_strikes(FAULT_RESET) && (shutdown(fd, SHUT_RDWR), fails_with(ECONNRESET)) ? -1 : len;
}

ssize_t read(int fd, void *bytes, size_t size)
{
    NEXT(read);
    return spoil(fd, bytes, next(fd, bytes, size));
}

ssize_t recv(int fd, void *bytes, size_t size, int flags)
{
    NEXT(recv);
    ssize_t len = next(fd, bytes, size, flags);
    return flags & MSG_PEEK ? len : spoil(fd, bytes, len);
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const env[])
{
    NEXT(posix_spawn);
    return write_fails() ? EAGAIN
                         : next(pid, path, actions, attributes, argv, env[0] ? env : page_environment());
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    NEXT(clock_gettime);
    int result = next(clock, now);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)
        now->tv_sec += page->wall_s;
    if (clock == CLOCK_BOOTTIME)
        now->tv_sec += page->elapsed_s;
    return result;
}

int gettimeofday(struct timeval *now, void *zone)
{
    NEXT(gettimeofday);
    int result = next(now, zone);
    now->tv_sec += page->wall_s;
    return result;
}

time_t time(time_t *copy)
{
    NEXT(time);
    time_t now = next(NULL) + page->wall_s;
    if (copy)
        *copy = now;
    return now;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
