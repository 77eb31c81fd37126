#include "scrubber/workspace/keeper/keeper.h"

#include "common/clock.h"
#include "common/io.h"
#include "scrubber/record/changes.h"
#include "scrubber/sandbox/companion.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LAUNCHER_FD COMPANION_FD
#define LENT_FD (COMPANION_FD + 1)
#define RETRY_MS 10
#define RECHECK_MS 200
#define LAST_LOCK_WAIT_MS (3 * MS_PER_S)
/* The host may go on making events for ever. */
#define LAST_BATCHES_MAX 4096

struct verdict {
    bool failed;
    size_t dropped;
    struct error error;
};

static void kill_sandbox(const struct keeper *keeper)
{
    (void)syscall(SYS_pidfd_send_signal, keeper->sandbox[HANDLE_PROCESS], SIGKILL, NULL, 0);
}

void keeper_fail(struct keeper *keeper, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    if (!keeper->failed)
        error_set(&keeper->error, "%s", text);
    keeper->failed = true;
    if (keeper->running)
        kill_sandbox(keeper);
}

static void prepare(struct keeper *keeper, struct plan *plan, int lent)
{
    *keeper = (struct keeper){
        .plan = plan,
        .survey = &plan->survey,
        .journal = journal_of(plan, lent),
        .inotify = -1,
        .quarantine = -1,
        .watches = json_object(),
        .excluded = json_object(),
        .mask_homes = json_object(),
        .adopted = json_object(),
        .suspects = json_object(),
        .deferred = json_object(),
        .vouched = json_object(),
        .staged = json_object(),
        .vacated = json_object(),
        .unlinked = json_array(),
        .reports = json_object(),
    };
    for (size_t i = 0; i < HANDLE_COUNT; i++)
        keeper->sandbox[i] = -1;
}

static void release(struct keeper *keeper)
{
    json_t *values[] = {keeper->watches,  keeper->excluded, keeper->mask_homes, keeper->adopted,
                        keeper->suspects, keeper->deferred, keeper->vacated,    keeper->unlinked,
                        keeper->reports,  keeper->vouched,  keeper->staged};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        json_decref(values[i]);
    close_fd(&keeper->quarantine);
    redactor_clear(&keeper->journal.redactor);
}

static int timeout_of(const struct keeper *keeper)
{
    if (mirrors_are_waiting(keeper) || json_object_size(keeper->deferred) > 0)
        return RETRY_MS;
    return json_object_size(keeper->suspects) > 0 ? RECHECK_MS : -1;
}

/* Until the sandbox's init has ended, which it does only after every other process in there. */
static void attend(struct keeper *keeper, struct baseline *baseline)
{
    struct pollfd watched[] = {{keeper->sandbox[HANDLE_PROCESS], POLLIN, 0}, {keeper->inotify, POLLIN, 0}};
    int64_t last = clock_elapsed_ms();
    while (poll(watched, ARRAY_SIZE(watched), baseline->complete ? timeout_of(keeper) : 0) < 0 ||
           !watched[0].revents) {
        (void)watch_dispatch(keeper);
        remask_save(keeper);
        baseline_step(baseline);
        if (timeout_of(keeper) < 0 || clock_elapsed_ms() - last < timeout_of(keeper))
            continue;
        mirrors_retry(keeper);
        patrol_again(keeper);
        remask_save(keeper);
        last = clock_elapsed_ms();
    }
}

static void last_pass(struct keeper *keeper)
{
    for (int batch = 0; batch < LAST_BATCHES_MAX && watch_dispatch(keeper);)
        batch++;
    keeper->last_pass = true;
    if (keeper->failed)
        patrol_all(keeper);
    patrol_again(keeper);
    remask_save(keeper);
    int64_t deadline = clock_elapsed_ms() + LAST_LOCK_WAIT_MS;
    for (mirrors_settle(keeper); mirrors_are_waiting(keeper) && clock_elapsed_ms() < deadline;
         mirrors_retry(keeper))
        (void)poll(NULL, 0, RETRY_MS);
    mirrors_keep_rest(keeper);
    remask_keep_changes(keeper);
}

static void tell(const struct keeper *keeper)
{
    struct verdict verdict = {keeper->failed, keeper->journal.dropped, keeper->error};
    (void)send(LAUNCHER_FD, &verdict, sizeof(verdict), MSG_NOSIGNAL);
}

/* Those from `first` to before `end`. Without them there is no sandbox, and nothing to keep. */
static void take_handles(struct keeper *keeper, enum handle first, enum handle end)
{
    size_t count = end - first;
    if (receive_with_fds(LAUNCHER_FD, &(char){0}, 1, keeper->sandbox + first, &count) != 1 ||
        count != end - first)
        _exit(0);
}

static _Noreturn void keep(struct plan *plan)
{
    (void)raise_file_limit();
    struct keeper keeper;
    prepare(&keeper, plan, LENT_FD);
    keeper.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (keeper.inotify < 0)
        keeper_fail(&keeper, "cannot watch the workspace: %s; raise the sysctl fs.inotify.max_user_instances",
                    strerror(errno));
    /* Meanwhile the sandbox is being built. */
    patrol_start(&keeper);
    take_handles(&keeper, HANDLE_ROOT, HANDLE_PROCESS);
    mirrors_start(&keeper);
    struct baseline baseline;
    baseline_start(&baseline, &keeper);
    take_handles(&keeper, HANDLE_PROCESS, HANDLE_COUNT);
    tell(&keeper);
    if (keeper.failed)
        _exit(0);

    keeper.running = true;
    attend(&keeper, &baseline);
    last_pass(&keeper);
    AUTO_FREE char *warning = changes_record(&baseline);
    /* By then stint has given the terminal back, or is dead. */
    (void)!read(LAUNCHER_FD, &(char){0}, 1);
    if (warning && !json_flag_at(plan->options, "quiet"))
        say("%s", warning);
    quarantine_finish(&keeper);
    /* Before the exit, which waits for the kernel to take the watches and the mounts apart. */
    close(STDERR_FILENO);
    tell(&keeper);
    _exit(0);
}

/* The sandbox's private objects/info needs a place to be mounted on. git makes this folder too. */
static void make_info_folders(const struct plan *plan)
{
    const char *git_dir = NULL;
    json_t *repo = NULL;
    json_object_foreach (plan->survey.repos, git_dir, repo) {
        AUTO_FREE char *path = xasprintf("%s/objects", git_dir);
        AUTO_CLOSE int objects = open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
        struct stat st;
        if (objects >= 0 && mkdirat(objects, "info", 0777) == 0 && fstat(objects, &st) == 0)
            (void)!fchownat(objects, "info", st.st_uid, st.st_gid, AT_SYMLINK_NOFOLLOW);
    }
}

int keeper_prepare(const struct plan *plan, int *its_end, struct error *error)
{
    int ends[2];
    make_info_folders(plan);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket pair");
    *its_end = ends[1];
    return ends[0];
}

int keeper_start(struct plan *plan, int *its_end, int lent, struct error *error)
{
    pid_t pid = companion_start("stint-keeper", (const int[]){*its_end, lent}, 2);
    if (pid == 0)
        keep(plan);
    close_fd(its_end);
    return pid < 0 ? fail_errno(error, "cannot start the workspace's keeper") : 0;
}

static int give_handles(int keeper, const int *handles, size_t count, struct error *error)
{
    return send_with_fds(keeper, "", 1, handles, count) < 0
               ? fail_errno(error, "cannot reach the workspace's keeper")
               : 0;
}

int keeper_show_root(int keeper, int root, struct error *error)
{
    return give_handles(keeper, &root, 1, error);
}

int keeper_introduce(int keeper, struct error *error)
{
    int handles[HANDLE_COUNT] = {
        [HANDLE_PROCESS] = (int)syscall(SYS_pidfd_open, 1, 0),
        [HANDLE_USER_NS] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC),
        [HANDLE_MOUNT_NS] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC),
        [HANDLE_SOCKETS] = open("/proc/self/net/unix", O_RDONLY | O_CLOEXEC),
    };
    int r = give_handles(keeper, handles + HANDLE_PROCESS, HANDLE_COUNT - HANDLE_PROCESS, error);
    for (size_t i = HANDLE_PROCESS; i < HANDLE_COUNT; i++)
        close_fd(&handles[i]);
    return r;
}

int keeper_await(int keeper, struct error *error)
{
    struct verdict verdict = {.failed = true, .error = {"the workspace's keeper died"}};
    (void)!read(keeper, &verdict, sizeof(verdict));
    if (!verdict.failed)
        return 0;
    *error = verdict.error;
    errno = ECANCELED;
    return -1;
}

int keeper_end(struct plan *plan, int keeper, size_t *dropped)
{
    struct verdict verdict;
    if (send(keeper, "", 1, MSG_NOSIGNAL) == 1 &&
        TEMP_FAILURE_RETRY(read(keeper, &verdict, sizeof(verdict))) == sizeof(verdict)) {
        *dropped += verdict.dropped;
        return verdict.failed ? -1 : 0;
    }

    struct keeper sweeper;
    prepare(&sweeper, plan, -1);
    sweeper.last_pass = true;
    keeper_fail(
        &sweeper,
        "the workspace's keeper died; commits are safe, but check `git status` for what was staged last");
    patrol_all(&sweeper);
    remask_save(&sweeper);
    quarantine_finish(&sweeper);
    journal_gap(&sweeper.journal, "change", "the workspace's keeper died");
    release(&sweeper);
    return -1;
}
