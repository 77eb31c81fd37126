#include "common/listen.h"

#include "common/text.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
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

int listen_unix(const char *path)
{
    struct sockaddr_un at = {.sun_family = AF_UNIX};
    errno = ENAMETOOLONG;
    return text_copy(at.sun_path, sizeof(at.sun_path), path, strlen(path)) < 0
               ? -1
               : bound(SOCK_STREAM, (struct sockaddr *)&at, sizeof(at));
}
