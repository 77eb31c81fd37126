#include "common/process.h"

#include "common/util.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static int arrange_fds(posix_spawn_file_actions_t *actions, const struct process_spec *spec)
{
    /* By way of numbers above all in play, so that no move overwrites the source of a later one. */
    int count = (int)spec->fd_count;
    int spare = count;
    for (int i = 0; i < count; i++)
        spare = spec->fds[i] >= spare ? spec->fds[i] + 1 : spare;

    int r = 0;
    for (int i = 0; i < count && r == 0; i++)
        r = spec->fds[i] < 0 ? posix_spawn_file_actions_addopen(actions, spare + i, "/dev/null", O_RDWR, 0)
                             : posix_spawn_file_actions_adddup2(actions, spec->fds[i], spare + i);
    for (int i = 0; i < count && r == 0; i++)
        r = posix_spawn_file_actions_adddup2(actions, spare + i, i);
    return r ? r : posix_spawn_file_actions_addclosefrom_np(actions, count);
}

pid_t process_start(const struct process_spec *spec)
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    pid_t pid = -1;
    int r = arrange_fds(&actions, spec);
    if (r == 0)
        r = posix_spawn_file_actions_addchdir_np(&actions, "/");
    if (r == 0)
        r = posix_spawn(&pid, spec->path, &actions, &attributes, (char *const *)spec->argv,
                        spec->env ? (char *const *)spec->env : environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = r;
    return r ? -1 : pid;
}

int process_wait(pid_t pid)
{
    int status = 0;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? -1 : status;
}
