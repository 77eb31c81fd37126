#include "scrubber/sandbox/terminal.h"

#include "common/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define DRAIN_READS_MAX 256

static bool in_foreground(const struct terminal *terminal)
{
    /* A terminal that is not our controlling one has no jobs to take turns with. */
    pid_t job = tcgetpgrp(terminal->input);
    return job < 0 || job == getpgrp();
}

void terminal_inspect(struct terminal *terminal)
{
    bool is_terminal[] = {isatty(STDIN_FILENO), isatty(STDOUT_FILENO), isatty(STDERR_FILENO)};
    *terminal = (struct terminal){.output = is_terminal[0] ? STDIN_FILENO : -1, .master = -1, .copy = -1};
    for (int fd = STDERR_FILENO; fd > STDIN_FILENO; fd--)
        if (is_terminal[fd])
            terminal->output = fd;
    terminal->input = is_terminal[0] ? STDIN_FILENO : terminal->output;
    terminal->wanted = is_terminal[0] && is_terminal[1];
    terminal->shared = !terminal->wanted;
    if (terminal->input >= 0)
        (void)tcgetattr(terminal->input, &terminal->modes);
    /* In the background, these are the modes of the shell's line editor. */
    if (terminal->input >= 0 && !in_foreground(terminal)) {
        terminal->modes.c_lflag |= ICANON | ECHO | ISIG;
        terminal->modes.c_iflag |= ICRNL;
    }
}

int terminal_replace(struct terminal *terminal, struct error *error)
{
    if (setsid() < 0)
        return fail_errno(error, "cannot start a session");
    if (terminal->input < 0)
        return 0;
    terminal->master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    AUTO_CLOSE int own = terminal->master < 0 || unlockpt(terminal->master) < 0
                             ? -1
                             : ioctl(terminal->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (own < 0 || ioctl(own, TIOCSCTTY, 0) < 0 || tcsetattr(own, TCSANOW, &terminal->modes) < 0)
        return fail_errno(error, "cannot make the sandbox's terminal");
    terminal_copy_size(terminal);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && dup2(own, fd) < 0)
            return fail_errno(error, "cannot replace the terminal");
    return 0;
}

static void send_copy(const struct terminal *terminal, const struct screen_event *event, size_t shown)
{
    if (terminal->copy >= 0)
        (void)TEMP_FAILURE_RETRY(
            send(terminal->copy, event, offsetof(struct screen_event, shown) + shown, MSG_NOSIGNAL));
}

void terminal_copy_size(const struct terminal *terminal)
{
    struct winsize size;
    if (terminal->master < 0 || ioctl(terminal->output, TIOCGWINSZ, &size) < 0)
        return;
    (void)ioctl(terminal->master, TIOCSWINSZ, &size);
    send_copy(terminal, &(struct screen_event){.columns = size.ws_col, .rows = size.ws_row}, 0);
}

/* Lines typed ahead were edited already. An end-of-file among them would turn into a NUL in raw mode. */
static void take_typed_ahead(struct terminal *terminal)
{
    struct pollfd keyboard = {.fd = terminal->input, .events = POLLIN};
    while ((terminal->modes.c_lflag & ICANON) && terminal->typed_len < sizeof(terminal->typed) &&
           poll(&keyboard, 1, 0) > 0 && keyboard.revents == POLLIN) {
        ssize_t n = read(terminal->input, terminal->typed + terminal->typed_len,
                         sizeof(terminal->typed) - terminal->typed_len);
        if (n < 0)
            return;
        if (n == 0)
            terminal->typed[terminal->typed_len++] = (char)terminal->modes.c_cc[VEOF];
        terminal->typed_len += (size_t)n;
    }
}

bool terminal_claim(struct terminal *terminal)
{
    if (!terminal->wanted || terminal->raw || terminal->input < 0)
        return false;
    if (!in_foreground(terminal) || tcgetattr(terminal->input, &terminal->modes) < 0)
        return true;
    take_typed_ahead(terminal);
    struct termios raw = terminal->modes;
    cfmakeraw(&raw);
    if (terminal->shared)
        raw.c_oflag = terminal->modes.c_oflag;
    terminal->raw = tcsetattr(terminal->input, TCSANOW, &raw) == 0;
    terminal_copy_size(terminal);
    return false;
}

void terminal_release(struct terminal *terminal)
{
    if (terminal->raw && in_foreground(terminal))
        (void)tcsetattr(terminal->input, TCSANOW, &terminal->modes);
    terminal->raw = false;
}

void terminal_watch(const struct terminal *terminal, struct pollfd *keyboard, struct pollfd *master)
{
    *keyboard = (struct pollfd){.fd = terminal->raw && terminal->typed_len == 0 ? terminal->input : -1,
                                .events = POLLIN};
    *master =
        (struct pollfd){.fd = terminal->master, .events = terminal->typed_len ? POLLIN | POLLOUT : POLLIN};
}

static ssize_t show_output(struct terminal *terminal)
{
    struct screen_event event;
    event.columns = event.rows = 0;
    ssize_t n = read(terminal->master, event.shown, sizeof(event.shown));
    if (n > 0) {
        send_copy(terminal, &event, (size_t)n);
        (void)write_all(terminal->output, event.shown, (size_t)n);
    } else if (n == 0 || errno != EAGAIN) {
        close_fd(&terminal->master);
    }
    return n;
}

int terminal_relay(struct terminal *terminal, const struct pollfd *keyboard, const struct pollfd *master)
{
    if (master->revents & ~POLLOUT)
        (void)show_output(terminal);
    if (keyboard->revents && terminal->raw) {
        ssize_t n = read(terminal->input, terminal->typed, sizeof(terminal->typed));
        if (n == 0 || (n < 0 && errno != EAGAIN)) {
            terminal_release(terminal);
            terminal->input = -1;
            close_fd(&terminal->master);
            return -1;
        }
        terminal->typed_len = n > 0 ? (size_t)n : 0;
    }
    ssize_t taken =
        terminal->typed_len > 0 ? write(terminal->master, terminal->typed, terminal->typed_len) : 0;
    if (taken > 0) {
        terminal->typed_len -= (size_t)taken;
        memmove(terminal->typed, terminal->typed + taken, terminal->typed_len);
    }
    return 0;
}

void terminal_drain(struct terminal *terminal)
{
    for (int i = 0; i < DRAIN_READS_MAX && terminal->master >= 0 && show_output(terminal) > 0; i++)
        ;
}
