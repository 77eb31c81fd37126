/* What the sandbox's first process does between its birth and becoming init. Any failure ends it. */
#include "common/init.h"
#include "common/listen.h"
#include "common/text.h"
#include "common/wire.h"
#include "scrubber/sandbox/filter.h"
#include "scrubber/sandbox/identity.h"
#include "scrubber/sandbox/launch.h"
#include "scrubber/sandbox/tree.h"
#include "scrubber/workspace/keeper/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <net/if.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RESOLVER_ADDRESS 0x7f000035 /* 127.0.0.53 */

/* What goes out to the launcher, and what stays for init. */
struct handover {
    int outward[IO_FDS_MAX];
    size_t outward_count;
    bool has_listener;
    int for_init[INIT_FD_COUNT];
};

static int raise_loopback(void)
{
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return fd < 0 ? -1 : ioctl(fd, SIOCSIFFLAGS, &request);
}

static int open_listener(const char *kind, uint16_t port, struct handover *handover)
{
    if (text_equal(kind, "broker"))
        return listen_unix(INSIDE_SOCKET);
    if (text_equal(kind, "dns"))
        return listen_on(SOCK_DGRAM, RESOLVER_ADDRESS, port);
    if (!text_equal(kind, "opener"))
        return listen_on(SOCK_STREAM, text_equal(kind, "direct") ? INADDR_ANY : INADDR_LOOPBACK, port);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    handover->for_init[INIT_FD_OPENER] = ends[0];
    return ends[1];
}

/* They are made in here and served from outside, so the sandbox needs no route and no relay. */
static int open_listeners(const struct plan *plan, struct handover *handover, struct error *error)
{
    if (raise_loopback() < 0)
        return fail_errno(error, "cannot bring up the sandbox's loopback");
    JSON_EACH (listener, plan->listeners) {
        const char *kind = json_text_at(listener, "kind");
        if (text_equal(kind, "publish"))
            continue;
        int fd = open_listener(kind, (uint16_t)json_number_at(listener, "port"), handover);
        if (fd < 0)
            return fail_errno(error, "cannot open the sandbox's %s socket", kind);
        handover->outward[handover->outward_count++] = fd;
    }
    return 0;
}

static int write_environment(const struct plan *plan, struct error *error)
{
    AUTO_BUF struct buf text = BUF(INIT_ENVIRONMENT_MAX);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (plan->environment, name, value) {
        buf_printf(&text, "%s=%s", name, json_string_value(value));
        buf_add_char(&text, '\0');
    }
    if (text.full)
        return fail(error, "the command's variables are over %zu MiB; keep the large ones in files",
                    INIT_ENVIRONMENT_MAX / MIB);
    int fd = memory_file("environment", text.data, text.len);
    return fd < 0 ? fail_errno(error, "cannot pass on the command's environment") : fd;
}

static int set_kernel_limit(const char *path, const char *value)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : write_all(fd, value, strlen(value));
}

/* These belong to the sandbox's own namespaces, and changing them back takes a capability. */
static int set_limits(const struct plan *plan, struct error *error)
{
    if (!plan->nested && set_kernel_limit("/proc/sys/user/max_user_namespaces", "0") < 0)
        return fail_errno(error, "cannot forbid nested user namespaces");
    /* So that init can open a low port for a host that is allowed later. */
    if (set_kernel_limit("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0") < 0)
        return fail_errno(error, "cannot open the sandbox's low ports");
    /*
     * To uid 0 the kernel grants a few settings of its own namespaces even so. With any part of /proc
     * covered, a nested sandbox could not mount its own.
     */
    if (plan->user.uid == 0 && !plan->nested && tree_make_read_only("/proc/sys") < 0)
        return fail_errno(error, "cannot make /proc/sys read-only");
    return 0;
}

static int confine(const struct plan *plan, struct handover *handover, struct error *error)
{
    /* Where keyctl is filtered already, as in Docker, no keyring is in reach either. */
    if (syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS && errno != EPERM &&
        errno != EDQUOT)
        return fail_errno(error, "cannot leave the session's keyring");
    int listener = -1;
    if (identity_drop_privilege(error) < 0 || filter_install(plan, &listener, error) < 0)
        return -1;
    handover->has_listener = listener >= 0;
    if (handover->has_listener)
        handover->outward[handover->outward_count++] = listener;
    /* Only now, since a change of uid clears it. Had the launcher died before, init would see its socket
     * closed. */
    return prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ? fail_errno(error, "cannot tie the sandbox to stint") : 0;
}

/* The keeper fills its mirrors while the rest is mounted. */
static int make_tree(struct plan *plan, int keeper, struct error *error)
{
    if (!plan->user.is_root && tree_gather(plan, error) < 0)
        return -1;
    AUTO_CLOSE int root = tree_begin(plan, error);
    if (root < 0 || keeper_show_root(keeper, root, error) < 0 || tree_enter(root, plan, error) < 0)
        return -1;
    return keeper_introduce(keeper, error);
}

static int build(struct plan *plan, struct sandbox *sandbox, struct handover *handover, struct error *error)
{
    struct terminal *terminal = &sandbox->terminal;
    char go = 0;
    if (plan->user.is_root && read(handover->for_init[INIT_FD_CONTROL], &go, 1) != 1)
        return fail_errno(error, "the launcher has gone");
    if (identity_assume(&plan->user, error) < 0 || make_tree(plan, sandbox->keeper, error) < 0 ||
        open_listeners(plan, handover, error) < 0 || terminal_replace(terminal, error) < 0)
        return -1;
    if (terminal->master >= 0)
        handover->outward[handover->outward_count++] = terminal->master;
    handover->for_init[INIT_FD_ENVIRONMENT] = write_environment(plan, error);
    if (handover->for_init[INIT_FD_ENVIRONMENT] < 0 || set_limits(plan, error) < 0)
        return -1;
    return confine(plan, handover, error) < 0 ? -1 : keeper_await(sandbox->keeper, error);
}

/* Leaves init's descriptors in their places, and no other. */
static int arrange_fds(struct handover *handover)
{
    for (int n = INIT_FD_CONTROL; n < INIT_FD_COUNT; n++)
        handover->for_init[n] = fcntl(handover->for_init[n], F_DUPFD, INIT_FD_COUNT);
    for (int n = INIT_FD_CONTROL; n < INIT_FD_COUNT; n++)
        if (dup2(handover->for_init[n], n) < 0)
            return -1;
    return close_range(INIT_FD_COUNT, ~0U, 0);
}

/* A fresh exec with no environment: this process is a copy of the launcher, and its memory holds secrets. */
static void become_init(const struct plan *plan, bool foreground)
{
    size_t count = 0;
    while (plan->command[count])
        count++;
    const char **argv = xcalloc(count + 3, sizeof(*argv));
    argv[0] = "stint-init";
    argv[1] = foreground ? INIT_MODE_FOREGROUND : INIT_MODE_BACKGROUND;
    memcpy(argv + 2, plan->command, count * sizeof(*argv));
    execve(INSIDE_INIT, (char *const *)argv, (char *const[]){NULL});
}

void sandbox_build(struct plan *plan, struct sandbox *sandbox, int control)
{
    struct handover handover = {.for_init = {[INIT_FD_CONTROL] = control}};
    struct launch_report report = {0};
    if (build(plan, sandbox, &handover, &report.error) < 0) {
        report.code = errno ? errno : EINVAL;
        handover.outward_count = 0;
    }
    report.has_listener = handover.has_listener;
    if (send_with_fds(control, &report, sizeof(report), handover.outward, handover.outward_count) < 0 ||
        report.code != 0)
        _exit(EXIT_OWN_FAILURE);
    if (arrange_fds(&handover) == 0)
        become_init(plan, sandbox->terminal.wanted);
    say("cannot start %s in the sandbox: %s; every user must be able to run it", plan->init_path,
        strerror(errno));
    _exit(EXIT_OWN_FAILURE);
}
