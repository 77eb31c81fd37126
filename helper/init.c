/* stint-init: process 1 of the sandbox. It starts the command, passes signals on, and reaps. */
#include "common/init.h"

#include "common/channel.h"
#include "common/error.h"
#include "common/io.h"
#include "common/listen.h"
#include "common/text.h"
#include "helper/init_cloud.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static _Noreturn void die(const char *what)
{
    say("the sandbox's init cannot %s: %s", what, strerror(errno));
    _exit(EXIT_OWN_FAILURE);
}

static void give_terminal(pid_t job)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (tcsetpgrp(fd, job) == 0)
            return;
}

static char **read_environment(void)
{
    static struct buf text = {.max = INIT_ENVIRONMENT_MAX};
    if (read_all(INIT_FD_ENVIRONMENT, &text) < 0)
        die("read the command's environment");
    size_t count = 0;
    for (size_t at = 0; at < text.len; at += strlen(text.data + at) + 1)
        count++;
    char **variables = xcalloc(count + 1, sizeof(*variables));
    for (size_t at = 0, i = 0; i < count; at += strlen(text.data + at) + 1)
        variables[i++] = text.data + at;
    return variables;
}

static _Noreturn void become_command(char **command, char **variables, bool foreground)
{
    /* A job of its own: the kernel discards Ctrl-Z for a group with no parent elsewhere in the session. */
    if (setpgid(0, 0) < 0)
        die("make a process group");
    if (foreground)
        give_terminal(getpid());
    environ = variables;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (!cloud_write_token_files(variables))
        _exit(EXIT_OWN_FAILURE);

    execvp(command[0], command);
    if (errno == ENOENT) {
        say("%s: not found in the sandbox; if it, or its interpreter, lies outside the system's folders and "
            "the workspace, add --read PATH",
            command[0]);
        _exit(EXIT_NOT_FOUND);
    }
    say("%s: cannot run it: %s", command[0], strerror(errno));
    _exit(EXIT_CANNOT_RUN);
}

static void tell(int kind, int value)
{
    (void)send(INIT_FD_CONTROL, &(struct init_message){kind, value}, sizeof(struct init_message),
               MSG_NOSIGNAL);
}

static _Noreturn void finish(int status)
{
    /* The kernel would do this at our exit, but the launcher is to hear that it has been done. */
    while (kill(-1, SIGKILL) == 0 && waitpid(-1, NULL, __WALL) > 0)
        ;
    tell(INIT_EXITED, status);
    _exit(0);
}

/* Clears `server` if that has ended. */
static void reap(int signals, pid_t command, pid_t *server)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) < 0)
        return;
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == command && WIFSTOPPED(status))
            tell(INIT_STOPPED, WSTOPSIG(status));
        else if (pid == command)
            finish(status);
        else if (pid == *server && !WIFSTOPPED(status))
            *server = -1;
    }
}

static void obey(pid_t command)
{
    struct init_message message;
    if (recv(INIT_FD_CONTROL, &message, sizeof(message), 0) != sizeof(message))
        _exit(EXIT_OWN_FAILURE);
    /* A shell may have moved to a group of its own making. */
    pid_t job = getpgid(command);
    if (message.kind == INIT_GIVE_TERMINAL)
        give_terminal(job);
    else
        (void)kill(message.kind == INIT_SIGNAL_JOB && job > 1 ? -job : command, message.value);
}

/* Returns false when nobody is left to ask. */
static bool open_socket(void)
{
    struct open_request request;
    if (recv(INIT_FD_OPENER, &request, sizeof(request), 0) != sizeof(request))
        return false;
    AUTO_CLOSE int fd = request.kind == OPEN_LISTENER ? listen_on(SOCK_STREAM, INADDR_ANY, request.port)
                                                      : socket(request.kind == OPEN_TCP6 ? AF_INET6 : AF_INET,
                                                               SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int result = fd < 0 ? errno : 0;
    return send_with_fds(INIT_FD_OPENER, &result, sizeof(result), &fd, fd >= 0) == 0;
}

static _Noreturn void watch(int signals, pid_t command, int endpoints, char **variables)
{
    struct pollfd watched[] = {
        {signals, POLLIN, 0}, {INIT_FD_CONTROL, POLLIN, 0}, {INIT_FD_OPENER, POLLIN, 0}, {-1, POLLIN, 0}};
    for (pid_t server = -1;;) {
        watched[3].fd = server < 0 ? endpoints : -1;
        if (poll(watched, ARRAY_SIZE(watched), -1) < 0)
            continue;
        if (watched[0].revents)
            reap(signals, command, &server);
        if (watched[1].revents)
            obey(command);
        if (watched[2].revents && !open_socket())
            watched[2].fd = -1;
        if (watched[3].revents)
            server = cloud_serve(endpoints, variables);
    }
}

int main(int argc, char **argv)
{
    if (getpid() != 1 || argc < 3) {
        say("stint-init is for `stint run` to start; see `stint --help`");
        return EXIT_USAGE;
    }
    /* The command has the same uid, and could otherwise take these descriptors. */
    if (forbid_inspection() < 0 || close_range(INIT_FD_CONTROL, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        die("protect itself");
    char **variables = read_environment();
    int endpoints = cloud_listen(variables);
    if (endpoints < 0 && errno != 0)
        die("open the clouds' endpoints");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int signals = signalfd(-1, &all, SFD_CLOEXEC);
    pid_t command = signals < 0 ? -1 : fork();
    if (command < 0)
        die("start the command");
    if (command == 0)
        become_command(argv + 2, variables, text_equal(argv[1], INIT_MODE_FOREGROUND));
    close(INIT_FD_ENVIRONMENT);
    /* So that the reader or writer of a pipe sees it close when the command closes it. */
    for (int fd = STDIN_FILENO; fd < STDERR_FILENO; fd++)
        if (!isatty(fd))
            close(fd);
    watch(signals, command, endpoints, variables);
}
