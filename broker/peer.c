#include "broker/peer.h"

#include "common/io.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#if !defined(SO_PEERPIDFD) && !defined(__hppa__) && !defined(__sparc__)
#define SO_PEERPIDFD 77 /* Since Linux 6.5. */
#endif

#define GENERATIONS_MAX 256

struct process {
    pid_t parent;
    size_t depth; /* How many pid namespaces it is in. */
    bool is_sandbox_init;
};

static int read_process(pid_t pid, struct process *process)
{
    AUTO_FREE char *path = xasprintf("/proc/%d", (int)pid);
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_BUF struct buf status = BUF(MIB);
    if (folder < 0 || read_file(folder, "status", &status) < 0)
        return -1;
    const char *parent = strstr(buf_text(&status), "\nPPid:");
    const char *pids = strstr(buf_text(&status), "\nNSpid:");
    if (!parent || !pids)
        return -1;
    *process = (struct process){.parent = (pid_t)strtol(parent + strlen("\nPPid:"), NULL, 10)};
    for (pids++; *pids && *pids != '\n'; pids++)
        process->depth += *pids == '\t';
    if (strncmp(pids - 2, "\t1", 2) != 0)
        return 0;

    /* The first process of a namespace. Nothing in a sandbox can change its init's arguments. */
    char name[sizeof("stint-init")] = {0};
    AUTO_CLOSE int arguments = openat(folder, "cmdline", O_RDONLY | O_CLOEXEC);
    if (arguments < 0 || read(arguments, name, sizeof(name)) <= 0)
        return -1;
    process->is_sandbox_init = memcmp(name, "stint-init", sizeof(name)) == 0;
    return 0;
}

/* Whether its number may have gone to another process. Older kernels cannot say. */
static bool has_ended(int socket)
{
    AUTO_CLOSE int pidfd = -1;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){sizeof(pidfd)}) < 0)
        return errno != ENOPROTOOPT;
    return poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, 0) != 0;
}

/* No process can leave its pid namespace, and orphans go to its init, so that is always among the ancestors.
 */
int peer_check_unwrapped(int socket, pid_t pid, struct error *error)
{
    struct process own;
    struct process process = {.parent = pid};
    bool readable = read_process(getpid(), &own) == 0;
    for (int i = 0; readable && i < GENERATIONS_MAX && read_process(process.parent, &process) == 0; i++) {
        if (process.depth <= own.depth && !has_ended(socket))
            return 0;
        if (process.depth <= own.depth)
            break;
        if (process.is_sandbox_init)
            return fail(error,
                        "a standing broker lends nothing to a sandbox of stint's; use the run's own, by "
                        "leaving out --socket");
    }
    return fail(error,
                "the broker cannot see the process that asks, or its ancestors; start the broker on the "
                "host itself, outside any container");
}

bool peer_is_outside(pid_t pid)
{
    struct process own;
    struct process peer;
    /* The kernel gives 0 for a process above this namespace. */
    return pid == 0 ||
           (read_process(getpid(), &own) == 0 && read_process(pid, &peer) == 0 && peer.depth == own.depth);
}
