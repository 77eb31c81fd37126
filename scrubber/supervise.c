#include "scrubber/supervise.h"

#include "common/init.h"
#include "common/process.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/keeper.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A shell's `fg` sends no signal to a job that is running, so one in the background has to look. */
#define FOREGROUND_POLL_MS 100

enum {
    WATCH_CONTROL,
    WATCH_SIGNALS,
    WATCH_KEEPER,
    WATCH_RECORDER,
    WATCH_KEYBOARD,
    WATCH_TERMINAL,
    WATCH_LISTENERS
};

static sigset_t passed_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGWINCH};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

void supervise_prepare(void)
{
    /* Blocked, not ignored: the command would inherit that. */
    sigset_t set = passed_signals();
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void tell_init(const struct sandbox *sandbox, int kind, int value)
{
    (void)send(sandbox->control, &(struct init_message){kind, value}, sizeof(struct init_message),
               MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* Lets a signal that is held back have its usual effect. */
static void suffer(pid_t target, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    (void)kill(target, number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static void on_command_stopped(struct sandbox *sandbox, int number)
{
    struct terminal *terminal = &sandbox->terminal;
    if (number == SIGTTIN || number == SIGTTOU) {
        terminal->wanted = true;
        tell_init(sandbox, INIT_GIVE_TERMINAL, 0);
    } else if (number == SIGTSTP || terminal->raw) {
        /* In raw mode the Ctrl-Z went inside, so the rest of the user's job has yet to hear of it. */
        pid_t target = terminal->raw ? 0 : getpid();
        terminal_drain(terminal);
        terminal_release(terminal);
        suffer(target, SIGTSTP);
    } else {
        return;
    }
    (void)terminal_claim(terminal);
    tell_init(sandbox, INIT_SIGNAL_JOB, SIGCONT);
}

static void pass_signal(struct sandbox *sandbox, int signals)
{
    struct signalfd_siginfo info;
    if (read(signals, &info, sizeof(info)) != sizeof(info))
        return;
    int number = (int)info.ssi_signo;
    if (number == SIGWINCH)
        terminal_copy_size(&sandbox->terminal);
    if (number == SIGCONT)
        terminal_release(&sandbox->terminal);
    /* What the terminal sends is for the whole job. */
    bool for_job = info.ssi_code == SI_KERNEL || number == SIGTSTP || number == SIGCONT;
    tell_init(sandbox, for_job ? INIT_SIGNAL_JOB : INIT_SIGNAL_COMMAND, number);
}

static void watch_listeners(const struct plan *plan, const struct sandbox *sandbox, struct pollfd *watched)
{
    for (size_t i = 0; i < sandbox->listener_count; i++) {
        bool listens = !text_equal(json_text_at(json_array_get(plan->listeners, i), "kind"), "opener");
        watched[i] = (struct pollfd){.fd = listens ? sandbox->listeners[i] : -1, .events = POLLIN};
    }
}

static void start_broker_if_needed(const struct plan *plan, struct sandbox *sandbox,
                                   struct broker_client *broker, const struct pollfd *watched)
{
    for (size_t i = 0; i < sandbox->listener_count; i++) {
        if (!watched[i].revents)
            continue;
        struct error error;
        if (broker_start(broker, plan, sandbox, &error) < 0)
            say("%s; this run has no network and no credentials", error.text);
        sandbox_close_listeners(sandbox);
        return;
    }
}

/* Returns the command's status, or -1 if init ended without giving it. */
static int attend(const struct plan *plan, struct sandbox *sandbox, struct broker_client *broker, int signals)
{
    struct terminal *terminal = &sandbox->terminal;
    struct pollfd watched[WATCH_LISTENERS + IO_FDS_MAX] = {
        [WATCH_CONTROL] = {.fd = sandbox->control, .events = POLLIN},
        [WATCH_SIGNALS] = {.fd = signals, .events = POLLIN},
        [WATCH_KEEPER] = {.fd = sandbox->keeper, .events = POLLIN},
        [WATCH_RECORDER] = {.fd = sandbox->recorder.socket, .events = POLLIN},
    };
    for (;;) {
        int timeout = terminal_claim(terminal) ? FOREGROUND_POLL_MS : -1;
        terminal_watch(terminal, &watched[WATCH_KEYBOARD], &watched[WATCH_TERMINAL]);
        watch_listeners(plan, sandbox, &watched[WATCH_LISTENERS]);
        if (poll(watched, WATCH_LISTENERS + sandbox->listener_count, timeout) <= 0)
            continue;
        if ((watched[WATCH_KEEPER].revents || watched[WATCH_RECORDER].revents) &&
            kill(sandbox->pid, SIGKILL) == 0)
            return -1;
        if (watched[WATCH_SIGNALS].revents)
            pass_signal(sandbox, signals);
        if (terminal_relay(terminal, &watched[WATCH_KEYBOARD], &watched[WATCH_TERMINAL]) < 0)
            tell_init(sandbox, INIT_SIGNAL_JOB, SIGHUP);
        start_broker_if_needed(plan, sandbox, broker, &watched[WATCH_LISTENERS]);
        if (!watched[WATCH_CONTROL].revents)
            continue;

        struct init_message message;
        if (recv(sandbox->control, &message, sizeof(message), 0) != sizeof(message))
            return -1;
        if (message.kind == INIT_EXITED)
            return message.value;
        on_command_stopped(sandbox, message.value);
    }
}

int supervise(struct plan *plan, struct sandbox *sandbox, struct broker_client *broker)
{
    sigset_t set = passed_signals();
    AUTO_CLOSE int signals = signalfd(-1, &set, SFD_CLOEXEC);
    int status = signals < 0 ? -1 : attend(plan, sandbox, broker, signals);
    close_fd(&sandbox->control);
    int own_status = process_wait(sandbox->pid);
    terminal_drain(&sandbox->terminal);
    terminal_release(&sandbox->terminal);
    PROGRESS("checking what the run changed");
    sandbox_close_listeners(sandbox);
    AUTO_CLOSE int keeper = take_fd(&sandbox->keeper);
    recorder_stop(&sandbox->recorder);
    bool kept = keeper_end(plan, keeper, &sandbox->dropped) == 0;
    if (recorder_await(&sandbox->recorder, plan, &sandbox->dropped) < 0 || !kept)
        return W_EXITCODE(EXIT_OWN_FAILURE, 0);
    if (status >= 0)
        return status;
    return own_status > 0 && WIFSIGNALED(own_status) ? own_status : W_EXITCODE(EXIT_OWN_FAILURE, 0);
}

void exit_like(int status)
{
    /* A shell ends its loop at Ctrl-C only if the child died of it. forbid_inspection has ruled out a core.
     */
    if (WIFSIGNALED(status)) {
        (void)signal(WTERMSIG(status), SIG_DFL);
        suffer(getpid(), WTERMSIG(status));
    }
    exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
