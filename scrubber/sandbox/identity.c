#include "scrubber/sandbox/identity.h"

#include "common/io.h"
#include "common/process.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The start of a range that neither distributions nor container managers give out. */
#define STAND_IN_BASE 0x70000000U

uid_t identity_stand_in(void)
{
    static uid_t uid;
    if (!uid)
        uid = STAND_IN_BASE + (uid_t)getpid();
    return uid;
}

static int write_proc(pid_t pid, const char *name, const char *text)
{
    AUTO_FREE char *path = pid ? xasprintf("/proc/%d/%s", (int)pid, name) : xasprintf("/proc/self/%s", name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : write_all(fd, text, strlen(text));
}

int identity_map(const struct user *user, pid_t pid, uid_t uid, gid_t gid, struct error *error)
{
    AUTO_FREE char *uids = xasprintf("%u %u 1\n", uid, user->is_root ? identity_stand_in() : user->uid);
    AUTO_FREE char *gids = xasprintf("%u %u 1\n", gid, user->is_root ? identity_stand_in() : user->gid);
    if ((!user->is_root && write_proc(pid, "setgroups", "deny") < 0) ||
        write_proc(pid, "uid_map", uids) < 0 || write_proc(pid, "gid_map", gids) < 0)
        return fail_errno(error, "cannot map the user into the sandbox");
    return 0;
}

int identity_owner_map(const struct user *user, uid_t uid, gid_t gid, struct error *error)
{
    /* A namespace needs a process to be born with. */
    pid_t parent = getpid();
    pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (holder == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            pause();
        _exit(0);
    }
    if (holder < 0)
        return fail_errno(error, "cannot make a user namespace");

    AUTO_FREE char *path = xasprintf("/proc/%d/ns/user", (int)holder);
    int fd = -1;
    if (identity_map(user, holder, uid, gid, error) == 0) {
        fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            error_set_errno(error, "cannot open a user namespace");
    }
    (void)kill(holder, SIGKILL);
    (void)process_wait(holder);
    return fd;
}

int identity_assume(const struct user *user, struct error *error)
{
    if (!user->is_root)
        return identity_map(user, 0, user->uid, user->gid, error);
    if (setgroups(0, NULL) < 0 || setresgid(user->gid, user->gid, user->gid) < 0 ||
        setresuid(user->uid, user->uid, user->uid) < 0)
        return fail_errno(error, "cannot give up root");
    return 0;
}

int identity_drop_privilege(struct error *error)
{
    /* Without these two steps, uid 0 would get its capabilities back at each exec. */
    int r = prctl(PR_SET_SECUREBITS, SECBIT_NOROOT | SECBIT_NOROOT_LOCKED, 0, 0, 0);
    for (unsigned long capability = 0; r == 0; capability++)
        r = prctl(PR_CAPBSET_DROP, capability, 0, 0, 0);

    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    /* EINVAL marks the end of this kernel's capabilities. */
    if (errno != EINVAL || syscall(SYS_capset, &header, none) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail_errno(error, "cannot drop capabilities");
    return 0;
}
