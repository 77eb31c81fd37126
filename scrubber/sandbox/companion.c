#include "scrubber/sandbox/companion.h"

#include "common/util.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int keep_only(int socket, const int *fds, size_t count)
{
    int end = COMPANION_FD + 1 + (int)count;
    AUTO_FREE int *copies = xcalloc(count + 1, sizeof(*copies));
    for (size_t i = 0; i <= count; i++)
        copies[i] = fcntl(i == 0 ? socket : fds[i - 1], F_DUPFD, end);
    for (size_t i = 0; i <= count; i++)
        if (dup2(copies[i], COMPANION_FD + (int)i) < 0)
            return -1;
    return close_range((unsigned)end, ~0U, 0) < 0 ? -1 : close_range(STDIN_FILENO, STDOUT_FILENO, 0);
}

int companion_start(const char *name, const int *fds, size_t count)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    pid_t pid = fork();
    if (pid == 0) {
        if (setsid() < 0 || forbid_inspection() < 0 || prctl(PR_SET_NAME, name) < 0 ||
            keep_only(ends[1], fds, count) < 0 || chdir("/") < 0)
            _exit(EXIT_OWN_FAILURE);
        return COMPANION_SELF;
    }
    close_fd(&ends[1]);
    if (pid < 0)
        close_fd(&ends[0]);
    return ends[0];
}
