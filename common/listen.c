#include "common/listen.h"

#include "common/text.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>

static int bound(int type, const struct sockaddr *address, socklen_t len)
{
    AUTO_CLOSE int fd = socket(address->sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool stream = type == SOCK_STREAM;
    /* For datagrams, SO_REUSEADDR would let another socket take the address. */
    if (fd < 0 || (stream && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0) ||
        bind(fd, address, len) < 0 || (stream && listen(fd, SOMAXCONN) < 0))
        return -1;
    return take_fd(&fd);
}

int listen_on(int type, uint32_t address, uint16_t port)
{
    struct sockaddr_in at = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(address)};
    return bound(type, (struct sockaddr *)&at, sizeof(at));
}

static int unix_address(const char *path, struct sockaddr_un *at)
{
    *at = (struct sockaddr_un){.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    return text_copy(at->sun_path, sizeof(at->sun_path), path, strlen(path));
}

int listen_unix(const char *path)
{
    struct sockaddr_un at;
    return unix_address(path, &at) < 0 ? -1 : bound(SOCK_STREAM, (struct sockaddr *)&at, sizeof(at));
}

int connect_unix(int type, const char *path, int patience_s)
{
    struct sockaddr_un at;
    struct timeval patience = {.tv_sec = patience_s};
    AUTO_CLOSE int fd = unix_address(path, &at) < 0 ? -1 : socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        connect(fd, (struct sockaddr *)&at, sizeof(at)) < 0)
        return -1;
    return take_fd(&fd);
}
