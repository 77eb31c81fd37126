#include "scrubber/sandbox/companion.h"

#include "common/util.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

static int keep_only(const int *fds, size_t count)
{
    int end = COMPANION_FD + (int)count;
    AUTO_FREE int *copies = xcalloc(count, sizeof(*copies));
    for (size_t i = 0; i < count; i++)
        copies[i] = fcntl(fds[i], F_DUPFD, end);
    for (size_t i = 0; i < count; i++)
        if (dup2(copies[i], COMPANION_FD + (int)i) < 0)
            return -1;
    return close_range((unsigned)end, ~0U, 0) < 0 ? -1 : close_range(STDIN_FILENO, STDOUT_FILENO, 0);
}

pid_t companion_start(const char *name, const int *fds, size_t count)
{
    pid_t pid = fork();
    if (pid == 0 && (setsid() < 0 || forbid_inspection() < 0 || prctl(PR_SET_NAME, name) < 0 ||
                     keep_only(fds, count) < 0 || chdir("/") < 0))
        _exit(EXIT_OWN_FAILURE);
    return pid;
}
