#include "scrubber/record/recorder.h"

#include "common/io.h"
#include "common/policy/policy.h"
#include "scrubber/record/programs.h"
#include "scrubber/record/transcript.h"
#include "scrubber/sandbox/companion.h"
#include "scrubber/sandbox/filter.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define LENT_FD (COMPANION_FD + 1)
#define TRANSCRIPT_FD (COMPANION_FD + 2)
/* For the sandbox of a launcher that was killed to die too. */
#define ORPHAN_WAIT_MS 2000

/* Besides screen events, the launcher sends one byte: with the listener, and alone at the end. */
enum hearing {
    HEARD_MORE,
    HEARD_END,
    HEARD_NOBODY,
};

static enum hearing hear(struct programs *programs, struct transcript *transcript)
{
    struct screen_event event;
    size_t count = 1;
    int listener = -1;
    ssize_t len = receive_with_fds(COMPANION_FD, &event, sizeof(event), &listener, &count);
    if (count > 0)
        programs_listen(programs, listener);
    else if (len < (ssize_t)offsetof(struct screen_event, shown))
        return len > 0 ? HEARD_END : HEARD_NOBODY;
    else if (event.columns > 0)
        transcript_resize(transcript, event.columns, event.rows);
    else
        transcript_show(transcript, event.shown, (size_t)len - offsetof(struct screen_event, shown));
    return HEARD_MORE;
}

static enum hearing attend(struct programs *programs, struct transcript *transcript)
{
    enum hearing hearing = HEARD_MORE;
    for (bool alive = true; hearing == HEARD_MORE;) {
        struct pollfd watched[] = {{COMPANION_FD, POLLIN, 0}, {alive ? programs->listener : -1, POLLIN, 0}};
        if (poll(watched, ARRAY_SIZE(watched), -1) < 0)
            continue;
        if (watched[1].revents & POLLIN)
            programs_serve(programs);
        alive = alive && !(watched[1].revents & POLLHUP);
        if (watched[0].revents)
            hearing = hear(programs, transcript);
    }
    return hearing;
}

static _Noreturn void record(const struct plan *plan, struct transcript *transcript)
{
    struct journal journal = journal_of(plan, LENT_FD);
    journal_learn_withheld(&journal, plan);
    for (char **word = plan->command; *word; word++)
        (void)journal_quoted_value(plan, *word, &journal.redactor);
    struct programs programs = programs_of(plan, &journal);
    transcript->journal = &journal;
    transcript->fd = transcript->fd < 0 ? -1 : TRANSCRIPT_FD;

    if (attend(&programs, transcript) == HEARD_NOBODY && programs.listener >= 0)
        (void)poll(&(struct pollfd){.fd = programs.listener}, 1, ORPHAN_WAIT_MS);
    programs_finish(&programs);
    transcript_finish(transcript);
    close(STDERR_FILENO);
    (void)send(COMPANION_FD, &journal.dropped, sizeof(journal.dropped), MSG_NOSIGNAL);
    _exit(0);
}

static bool wants_transcript(const struct plan *plan)
{
    return json_flag_at(plan->options, "transcript") ||
           json_is_true(policy_get(plan->policy, "audit", "transcript")) ||
           json_is_true(policy_get(json_object_get(plan->policy, "site"), "audit", "transcript"));
}

int recorder_start(struct recorder *recorder, const struct plan *plan, int lent, struct terminal *terminal,
                   struct error *error)
{
    struct journal journal = journal_of(plan, lent);
    struct transcript transcript = {.journal = &journal, .fd = -1};
    if (wants_transcript(plan) && terminal->output < 0) {
        say("there is no terminal, so this run has no transcript");
        journal_gap(&journal, "transcript", "there is no terminal");
    } else if (wants_transcript(plan) && transcript_open(&transcript, terminal->output, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int file = transcript.fd;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = companion_start("stint-recorder", (const int[]){theirs, lent, file}, file < 0 ? 2 : 3);
    if (pid == 0)
        record(plan, &transcript);
    if (pid < 0)
        return fail_errno(error, "cannot start the recorder");
    recorder->socket = take_fd(&ours);
    terminal->copy = file < 0 ? -1 : recorder->socket;
    return 0;
}

void recorder_listen(struct recorder *recorder, const struct plan *plan, int listener)
{
    recorder->listener = listener;
    if (listener >= 0) {
        /* If that fails, no program would ever start. This way, the recorder counts as dead. */
        if (send_with_fds(recorder->socket, "", 1, &listener, 1) < 0)
            (void)shutdown(recorder->socket, SHUT_RDWR);
        return;
    }
    const char *obstacle = filter_listener_obstacle(plan->policy);
    obstacle = obstacle ? obstacle : "the sandbox got no seccomp listener";
    struct journal journal = journal_of(plan, -1);
    journal_gap(&journal, "exec", obstacle);
    if (filter_listener_is_wanted(plan->policy) && !json_flag_at(plan->options, "quiet"))
        say("warning: this run's programs are not recorded: %s", obstacle);
}

void recorder_stop(const struct recorder *recorder)
{
    if (TEMP_FAILURE_RETRY(send(recorder->socket, "", 1, MSG_NOSIGNAL)) < 0)
        (void)shutdown(recorder->socket, SHUT_WR);
}

int recorder_await(struct recorder *recorder, const struct plan *plan, size_t *dropped)
{
    AUTO_CLOSE int socket = take_fd(&recorder->socket);
    size_t count = 0;
    close_fd(&recorder->listener);
    if (socket >= 0 && TEMP_FAILURE_RETRY(read(socket, &count, sizeof(count))) != sizeof(count)) {
        struct journal journal = journal_of(plan, -1);
        journal_gap(&journal, "exec", "the recorder died, which ended the run");
        say("the run was ended: its recorder died");
        return -1;
    }
    *dropped += count;
    return 0;
}

char *recorder_describe(const struct plan *plan)
{
    const char *obstacle = filter_listener_obstacle(plan->policy);
    if (!obstacle)
        return xstrdup("each program that starts is recorded from outside; that is evidence, not a guard");
    return xasprintf("programs are NOT RECORDED: %s%s", obstacle,
                     filter_listener_is_required(plan->policy)
                         ? "; audit.require_exec is set, so `stint run` refuses"
                         : "");
}
