#include "scrubber/sandbox/launch.h"

#include "common/listen.h"
#include "common/process.h"
#include "common/text.h"
#include "scrubber/record/journal.h"
#include "scrubber/sandbox/identity.h"
#include "scrubber/sandbox/tree.h"
#include "scrubber/workspace/keeper/keeper.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAMESPACES                                                                                           \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWCGROUP)

static int check_streams(const struct user *user, struct error *error)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat st;
        if (fstat(fd, &st) < 0 || S_ISDIR(st.st_mode))
            return fail(
                error,
                "descriptor %d is a folder, which would lead out of the sandbox; redirect it from a file",
                fd);
        /* /dev/stdout reopens the pipe, which takes its owner. A named one is the host's, and stays as it is.
         */
        AUTO_FREE char *link =
            user->is_root && S_ISFIFO(st.st_mode) ? xasprintf("/proc/self/fd/%d", fd) : NULL;
        char target[sizeof("pipe:")] = {0};
        if (link && readlink(link, target, sizeof(target) - 1) > 0 && text_equal(target, "pipe:") &&
            fchmod(fd, 0666) < 0)
            return fail_errno(error, "cannot share descriptor %d with the sandbox", fd);
    }
    return 0;
}

static int publish_ports(const struct plan *plan, struct sandbox *sandbox, struct error *error)
{
    JSON_EACH (listener, plan->listeners) {
        int *fd = &sandbox->listeners[sandbox->listener_count++];
        uint16_t port = (uint16_t)json_number_at(listener, "port");
        bool on_host = text_equal(json_text_at(listener, "kind"), "publish");
        *fd = on_host ? listen_on(SOCK_STREAM, INADDR_LOOPBACK, port) : -1;
        if (on_host && *fd < 0)
            return fail(error, "cannot publish port %u: %s; free that port of the host, or choose another",
                        port, strerror(errno));
    }
    return 0;
}

static int receive_report(const struct plan *plan, struct sandbox *sandbox, struct error *error)
{
    struct launch_report report = {0};
    int fds[IO_FDS_MAX];
    size_t count = ARRAY_SIZE(fds);
    if (receive_with_fds(sandbox->control, &report, sizeof(report), fds, &count) != sizeof(report))
        return fail(error, "the sandbox died while it was being built");
    if (report.code != 0) {
        *error = report.error;
        sandbox_diagnose(report.code, error);
        return -1;
    }
    recorder_listen(&sandbox->recorder, plan, report.has_listener && count > 0 ? fds[--count] : -1);
    size_t taken = 0;
    for (size_t i = 0; i < sandbox->listener_count && taken < count; i++)
        if (sandbox->listeners[i] < 0)
            sandbox->listeners[i] = fds[taken++];
    if (taken < count)
        sandbox->terminal.master = fds[taken];
    return 0;
}

static int start(struct plan *plan, struct sandbox *sandbox, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    sandbox->control = ends[0];
    sandbox->pid = (pid_t)syscall(SYS_clone, NAMESPACES | SIGCHLD, NULL, NULL, NULL, NULL);
    if (sandbox->pid == 0) {
        close(ends[0]);
        close(sandbox->keepers_end);
        sandbox_build(plan, sandbox, ends[1]);
    }
    close_fd(&ends[1]);
    if (sandbox->pid < 0) {
        error_set_errno(error, "cannot make the sandbox's namespaces");
        sandbox_diagnose(errno, error);
        return -1;
    }
    if (!plan->user.is_root)
        return 0;
    /* Only from outside can a uid be mapped to another. The sandbox waits for this byte. */
    if (identity_map(&plan->user, sandbox->pid, plan->user.uid, plan->user.gid, error) < 0)
        return -1;
    return write_all(sandbox->control, "", 1) < 0 ? fail_errno(error, "cannot reach the sandbox") : 0;
}

void sandbox_close_listeners(struct sandbox *sandbox)
{
    for (size_t i = 0; i < sandbox->listener_count; i++)
        close_fd(&sandbox->listeners[i]);
}

void sandbox_abandon(struct plan *plan, struct sandbox *sandbox)
{
    if (sandbox->pid > 0 && kill(sandbox->pid, SIGKILL) == 0)
        (void)process_wait(sandbox->pid);
    close_fd(&sandbox->control);
    close_fd(&sandbox->keeper);
    close_fd(&sandbox->keepers_end);
    recorder_stop(&sandbox->recorder);
    (void)recorder_await(&sandbox->recorder, plan, &sandbox->dropped);
    sandbox_close_listeners(sandbox);
}

int sandbox_begin(struct plan *plan, struct sandbox *sandbox, struct error *error)
{
    *sandbox = (struct sandbox){
        .control = -1, .keepers_end = -1, .recorder = RECORDER_NONE, .lent = journal_share(plan, error)};
    sandbox->keeper = sandbox->lent < 0 ? -1 : keeper_prepare(plan, &sandbox->keepers_end, error);
    if (sandbox->keeper < 0)
        return -1;
    terminal_inspect(&sandbox->terminal);
    if (check_streams(&plan->user, error) < 0 || publish_ports(plan, sandbox, error) < 0)
        return -1;
    if (plan->user.is_root && tree_gather(plan, error) < 0) {
        sandbox_diagnose(errno, error);
        return -1;
    }
    return start(plan, sandbox, error);
}

int sandbox_launch(struct plan *plan, struct sandbox *sandbox, struct error *error)
{
    if (keeper_start(plan, &sandbox->keepers_end, sandbox->lent, error) < 0 ||
        recorder_start(&sandbox->recorder, plan, sandbox->lent, &sandbox->terminal, error) < 0)
        return -1;
    return receive_report(plan, sandbox, error);
}
