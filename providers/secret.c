#include "providers/secret.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/process.h"
#include "common/text.h"
#include "providers/keyring.h"
#include "providers/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Collects output until the command exits: a daemon that it leaves behind may keep the pipe open. */
static int collect(pid_t pid, int output, struct buf *secret, int *status, struct error *error)
{
    int64_t deadline = clock_elapsed_ms() + SECRET_COMMAND_TIMEOUT_S * MS_PER_S;
    for (;;) {
        bool exited = waitpid(pid, status, WNOHANG) == pid;
        bool closed = read_all(output, secret) == 0;
        if (exited && !secret->full)
            return 0;
        if (secret->full || stop_requested() || clock_elapsed_ms() > deadline) {
            if (!exited && kill(-pid, SIGKILL) == 0)
                (void)process_wait(pid);
            break;
        }
        (void)poll(&(struct pollfd){.fd = closed ? -1 : output, .events = POLLIN}, 1,
                   closed ? 1 : STOP_POLL_MS);
    }
    if (secret->full)
        return fail(error, "its command printed more than %zu bytes; have it print the secret alone",
                    secret->max);
    return fail(
        error,
        "its command did not finish within %d s, or before the run's end; it cannot ask on the terminal",
        SECRET_COMMAND_TIMEOUT_S);
}

static int run_command(const char *command, struct buf *secret, struct error *error)
{
    json_auto_t *words = command_split(command);
    AUTO_FREE const char **argv = xcalloc(json_array_size(words) + 1, sizeof(*argv));
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[i] = json_string_value(json_array_get(words, i));
    if (!argv[0] || argv[0][0] != '/')
        return fail(error, "its command was not found before launch; give its full path");

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    AUTO_CLOSE int output = ends[0];
    /* Its stderr is dropped, since the message would go to the log and into the sandbox. */
    pid_t pid = set_nonblocking(output) < 0
                    ? -1
                    : process_start(&(struct process_spec){argv[0], argv, NULL, (int[]){-1, ends[1], -1}, 3});
    close_fd(&ends[1]);
    int status = 0;
    if (pid < 0)
        return fail_errno(error, "cannot start its command");
    if (collect(pid, output, secret, &status, error) < 0)
        return -1;
    if (status != 0)
        return fail(error, "its command failed with status %d; run it by hand to see why",
                    WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return secret->len > 0 ? 0 : fail(error, "its command printed nothing; run it by hand to see why");
}

int secret_read(const char *reference, struct buf *secret, struct error *error)
{
    if (text_after(reference, "command:"))
        return run_command(text_after(reference, "command:"), secret, error);
    if (text_after(reference, "keyring:"))
        return keyring_read(text_after(reference, "keyring:"), secret, error);
    return secret_read_local(reference, secret, error);
}
