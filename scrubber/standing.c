#include "scrubber/standing.h"

#include "common/io.h"
#include "common/listen.h"
#include "common/live_runs.h"
#include "common/options.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/plan/written.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define FIRST_PASSED_FD 3 /* See sd_listen_fds(3). */

bool grant_may_stand(const json_t *grant)
{
    return text_equal(json_text_at(grant, "deliver"), "token") && !json_text_at(grant, "barred") &&
           !json_object_get(grant, "who");
}

char *standing_socket_path(const json_t *options)
{
    AUTO_FREE char *runtime = runtime_folder();
    const char *named = option_value(options, "socket");
    return named ? path_from_here(named) : path_join(runtime, STANDING_SOCKET);
}

static bool was_passed(void)
{
    uint64_t pid = 0;
    return getenv("LISTEN_FDS") && getenv("LISTEN_PID") &&
           text_to_number(getenv("LISTEN_PID"), INT32_MAX, &pid) == 0 && (pid_t)pid == getpid();
}

static bool has_option(int fd, int name, int wanted)
{
    int value = 0;
    return getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof(value)}) == 0 && value == wanted;
}

static int take_passed(struct standing_socket *socket, struct error *error)
{
    /* With room for a NUL after the longest path. */
    union {
        struct sockaddr_un address;
        char bytes[sizeof(struct sockaddr_un) + 1];
    } at = {.bytes = {0}};
    int fd = FIRST_PASSED_FD;
    if (!text_equal(getenv("LISTEN_FDS"), "1") || !has_option(fd, SO_DOMAIN, AF_UNIX) ||
        !has_option(fd, SO_TYPE, SOCK_STREAM) || !has_option(fd, SO_ACCEPTCONN, 1) ||
        getsockname(fd, (struct sockaddr *)&at.address, &(socklen_t){sizeof(at.address)}) < 0 ||
        at.address.sun_path[0] != '/' || set_nonblocking(fd) < 0)
        return fail(error,
                    "the service manager must pass one listening Unix socket that has a path; give its "
                    "unit one ListenStream=PATH, and Accept=no");
    socket->fd = fd;
    socket->path = xstrdup(at.address.sun_path);
    return 0;
}

static int check_place(const char *path, struct error *error)
{
    if (reached_through_written(path, NULL))
        return fail(error,
                    "a sandbox has been able to write where %s is; choose another place, or leave --socket "
                    "out",
                    path);
    return 0;
}

/* Only one that nobody answers on: its broker was killed. */
static int remove_stale(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    struct stat st;
    if (lstat(path, &st) < 0)
        return 0;
    if (!S_ISSOCK(st.st_mode))
        return fail(error, "%s exists, and is not a socket; choose another path", path);
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno != ECONNREFUSED)
        return fail(error, "something listens on %s already; stop that, or choose another --socket", path);
    return unlink(path) < 0 ? fail_errno(error, "cannot remove the old socket %s", path) : 0;
}

static int open_folder(const char *path, bool shared, struct error *error)
{
    AUTO_FREE char *named = path_parent(path);
    AUTO_FREE char *real = path_resolved(named);
    bool is_new = access(real, F_OK) < 0;
    AUTO_CLOSE int made = open_made_folder(AT_FDCWD, real, 0700);
    AUTO_CLOSE int folder = made < 0 ? -1 : openat(made, ".", O_RDONLY | O_CLOEXEC);
    struct stat st;
    /* The lock keeps two brokers that start together from taking each other's socket for a stale one. */
    if (folder < 0 || flock(folder, LOCK_EX) < 0 || (is_new && shared && fchmod(folder, 0711) < 0) ||
        fstat(folder, &st) < 0)
        return fail_errno(error, "cannot use the folder %s", named);
    if (st.st_uid != geteuid() || (st.st_mode & (S_IWGRP | S_IWOTH)))
        return fail(error,
                    "another user could replace a socket in %s; choose a folder that only you can write",
                    named);
    if (shared && !(st.st_mode & (S_IXGRP | S_IXOTH)))
        return fail(error, "no other user can reach a socket in %s; `chmod 711` it, or name a new folder",
                    named);
    return take_fd(&folder);
}

static int make(struct standing_socket *socket, bool shared, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (text_copy(address.sun_path, sizeof(address.sun_path), socket->path, strlen(socket->path)) < 0)
        return fail(error, "a socket's path has at most %zu bytes; choose a shorter one with --socket",
                    sizeof(address.sun_path) - 1);
    AUTO_CLOSE int folder = open_folder(socket->path, shared, error);
    if (folder < 0 || remove_stale(&address, error) < 0)
        return -1;
    mode_t before = umask(shared ? 0111 : 0177);
    socket->fd = listen_unix(socket->path);
    umask(before);
    socket->made = socket->fd >= 0 && lstat(socket->path, &socket->identity) == 0;
    return socket->made ? 0 : fail_errno(error, "cannot listen on %s", socket->path);
}

int standing_socket_open(struct standing_socket *socket, const json_t *options, bool shared,
                         struct error *error)
{
    *socket = (struct standing_socket){.fd = -1};
    if (was_passed())
        return take_passed(socket, error) < 0 ? -1 : check_place(socket->path, error);
    socket->path = standing_socket_path(options);
    /* First, so that the runtime folder is private even where the socket's own is not. */
    AUTO_CLOSE int runtime = control_folder_open(error);
    return runtime < 0 || check_place(socket->path, error) < 0 ? -1 : make(socket, shared, error);
}

void standing_socket_stop(struct standing_socket *socket)
{
    struct stat st;
    if (socket->made && lstat(socket->path, &st) == 0 && st.st_dev == socket->identity.st_dev &&
        st.st_ino == socket->identity.st_ino)
        (void)unlink(socket->path);
    socket->made = false;
    close_fd(&socket->fd);
}

void standing_socket_close(struct standing_socket *socket)
{
    standing_socket_stop(socket);
    free(TAKE(socket->path));
}
