#include "scrubber/sandbox/filter.h"

#include "common/policy/policy.h"
#include "common/process.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filter_program.h"

/* Linux 5.19: once the recorder has taken up a call, only a fatal signal interrupts it. */
#define FLAG_WAIT_KILLABLE (1U << 5)

/*
 * Two newer ways to set a file's mode, which libseccomp may not know or cannot look into. They have the same
 * numbers in every ABI, and programs fall back to the older ones.
 */
#define CALL_OPENAT2 437
#define CALL_FCHMODAT2 452
static const struct sock_filter newer_mode_calls[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~X32_CALL_BIT),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALL_OPENAT2, 2, 0),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALL_FCHMODAT2, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
};

static int load(const struct sock_filter *program, size_t len, unsigned flags)
{
    struct sock_fprog filter = {.len = (unsigned short)len, .filter = (struct sock_filter *)program};
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
}

static int load_with_listener(void)
{
    size_t len = ARRAY_SIZE(filter_with_listener);
    int listener = load(filter_with_listener, len, SECCOMP_FILTER_FLAG_NEW_LISTENER | FLAG_WAIT_KILLABLE);
    return listener < 0 && errno == EINVAL ? load(filter_with_listener, len, SECCOMP_FILTER_FLAG_NEW_LISTENER)
                                           : listener;
}

static const char *obstacle_of(int code)
{
    return code == EBUSY ? "stint itself runs under a seccomp listener, and the kernel allows only one"
                         : "the kernel gives stint no seccomp listener";
}

bool filter_listener_is_required(const json_t *policy)
{
    return json_is_true(policy_get(policy, "audit", "require_exec")) ||
           json_is_true(policy_get(json_object_get(policy, "site"), "audit", "require_exec"));
}

bool filter_listener_is_wanted(const json_t *policy)
{
    return filter_listener_is_required(policy) || !json_is_false(policy_get(policy, "audit", "exec"));
}

int filter_install(const struct plan *plan, int *listener, struct error *error)
{
    *listener = filter_listener_is_wanted(plan->policy) ? load_with_listener() : -1;
    if (*listener < 0 && filter_listener_is_required(plan->policy)) {
        error_set(error,
                  "audit.require_exec is set, but programs cannot be recorded: %s; start stint elsewhere, or "
                  "remove that key",
                  obstacle_of(errno));
        errno = ECANCELED;
        return -1;
    }
    if ((*listener < 0 && load(filter_program, ARRAY_SIZE(filter_program), 0) < 0) ||
        (plan->user.is_root && (load(filter_for_root, ARRAY_SIZE(filter_for_root), 0) < 0 ||
                                load(newer_mode_calls, ARRAY_SIZE(newer_mode_calls), 0) < 0)))
        return fail_errno(error, "cannot install the seccomp filter");
    return 0;
}

const char *filter_listener_obstacle(const json_t *policy)
{
    if (!filter_listener_is_wanted(policy))
        return "audit.exec is false";
    /* In a child, since a filter cannot be taken off. */
    pid_t child = fork();
    if (child == 0)
        _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && load_with_listener() >= 0 ? 0 : errno);
    int status = child < 0 ? -1 : process_wait(child);
    return status == 0 ? NULL : obstacle_of(WEXITSTATUS(status));
}

bool filter_call_is_execveat(int number)
{
    for (size_t i = 0; i < ARRAY_SIZE(execveat_numbers); i++)
        if (execveat_numbers[i] == number)
            return true;
    return false;
}
