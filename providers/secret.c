#include "providers/secret.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/process.h"
#include "common/progress.h"
#include "common/text.h"
#include "providers/issuer.h"
#include "providers/keyring.h"
#include "providers/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A command's stderr is never passed on, since the message would go to the log and into the sandbox. */
struct complaints {
    int fd;
    bool about_login;
};

static void listen_to(struct complaints *complaints)
{
    char text[4 * KIB];
    ssize_t n = complaints->fd < 0 ? -1 : read(complaints->fd, text, sizeof(text) - 1);
    if (n == 0)
        close_fd(&complaints->fd);
    text[n > 0 ? n : 0] = '\0';
    STRV_EACH (sign, ((const char *const[]){"expired", "reauthenticat", "sso token", "sso login",
                                            "auth login", NULL}))
        complaints->about_login = complaints->about_login || strcasestr(text, sign);
    explicit_bzero(text, sizeof(text));
}

/* Collects output until the command exits: a daemon that it leaves behind may keep the pipe open. */
static int collect(pid_t pid, int output, struct complaints *complaints, struct buf *secret, int *status,
                   struct error *error)
{
    int64_t deadline = clock_elapsed_ms() + SECRET_COMMAND_TIMEOUT_S * MS_PER_S;
    for (;;) {
        bool exited = waitpid(pid, status, WNOHANG) == pid;
        bool closed = read_all(output, secret) == 0;
        listen_to(complaints);
        if (exited && !secret->full)
            return 0;
        if (secret->full || stop_requested() || clock_elapsed_ms() > deadline) {
            if (!exited && kill(-pid, SIGKILL) == 0)
                (void)process_wait(pid);
            break;
        }
        struct pollfd streams[] = {{closed ? -1 : output, POLLIN, 0}, {complaints->fd, POLLIN, 0}};
        (void)poll(streams, ARRAY_SIZE(streams), closed ? 1 : STOP_POLL_MS);
    }
    if (secret->full)
        return fail(error, "its command printed more than %zu bytes; have it print the secret alone",
                    secret->max);
    return fail(
        error,
        "its command did not finish within %d s, or before the run's end; it cannot ask on the terminal",
        SECRET_COMMAND_TIMEOUT_S);
}

static int make_pipe(int *ours, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *ours = ends[0];
    *theirs = ends[1];
    return set_nonblocking(*ours);
}

static pid_t start(const char *const *argv, int input, int *output, int *errors)
{
    AUTO_CLOSE int its_output = -1;
    AUTO_CLOSE int its_errors = -1;
    if (make_pipe(output, &its_output) < 0 || make_pipe(errors, &its_errors) < 0)
        return -1;
    return process_start(
        &(struct process_spec){argv[0], argv, NULL, (int[]){input, its_output, its_errors}, 3});
}

int secret_run_command(const char *command, int input, struct buf *secret, struct error *error)
{
    json_auto_t *words = command_split(command);
    AUTO_FREE const char **argv = xcalloc(json_array_size(words) + 1, sizeof(*argv));
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[i] = json_string_value(json_array_get(words, i));
    if (!argv[0] || argv[0][0] != '/')
        return fail(error, "its command was not found before launch; give its full path");

    AUTO_CLOSE int output = -1;
    struct complaints complaints = {.fd = -1};
    pid_t pid = start(argv, input, &output, &complaints.fd);
    int status = 0;
    int r = pid < 0 ? fail_errno(error, "cannot start its command")
                    : collect(pid, output, &complaints, secret, &status, error);
    close_fd(&complaints.fd);
    if (r < 0)
        return -1;
    if (status != 0 && complaints.about_login)
        return fail(error,
                    "its command says that its login has expired; log in again outside the sandbox, as with "
                    "`aws sso login` or `gcloud auth login`, and then try again");
    if (status != 0)
        return fail(error, "its command failed with status %d; run it by hand to see why",
                    WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return secret->len > 0 ? 0 : fail(error, "its command printed nothing; run it by hand to see why");
}

int secret_read(const char *reference, struct buf *secret, struct error *error)
{
    PROGRESS("waiting for a secret");
    if (text_after(reference, "command:"))
        return secret_run_command(text_after(reference, "command:"), -1, secret, error);
    if (text_after(reference, "keyring:"))
        return keyring_read(text_after(reference, "keyring:"), secret, error);
    return secret_read_local(reference, secret, error);
}

int secret_read_token(const char *reference, struct buf *token, struct error *error)
{
    if (secret_read(reference, token, error) < 0)
        return -1;
    while (token->len > 0 && strchr(" \t\r\n", token->data[token->len - 1]))
        buf_truncate(token, token->len - 1);
    return is_token(token->data) ? 0 : fail(error, "it does not hold a token; it must hold the token alone");
}
