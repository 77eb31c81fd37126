/* Runs at build time, and prints the sandbox's seccomp filters as C: compiling them at each launch is slow.
 */
#include "common/filter_print.h"
#include "common/util.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define LOW_32_BITS 0xffffffffU
#define AS_BINARY_TREE 2
#define API_WITH_LISTENERS 5

static const struct {
    const char *name;
    int error;
} refused[] = {
    /* Keys are reached by number, whatever the namespace. */
    {"add_key", EPERM},
    {"keyctl", EPERM},
    {"request_key", EPERM},
    /* io_uring does its work past this filter. With ENOSYS, programs fall back to plain calls. */
    {"io_uring_setup", ENOSYS},
    {"io_uring_enter", ENOSYS},
    {"io_uring_register", ENOSYS},
    /* Its arguments lie in memory, where no filter can read them. */
    {"socketcall", ENOSYS},
    /* Views of the whole machine, and kernel code that ordinary work does not need. */
    {"bpf", EPERM},
    {"perf_event_open", EPERM},
    {"userfaultfd", EPERM},
    {"syslog", EPERM},
    {"open_by_handle_at", EPERM},
    {"kexec_load", EPERM},
    {"kexec_file_load", EPERM},
    {"init_module", EPERM},
    {"finit_module", EPERM},
    {"delete_module", EPERM},
    {"acct", EPERM},
    {"quotactl", EPERM},
    {"uselib", EPERM},
};

/* The kernel ignores the high bits of these arguments, so the filter must too. */
static const struct {
    const char *name;
    unsigned argument;
    uint32_t value;
    int error;
} refused_with[] = {
    {"ioctl", 1, TIOCSTI, EPERM},
    {"ioctl", 1, TIOCLINUX, EPERM},
    /* A network namespace does not confine it. */
    {"socket", 0, AF_VSOCK, EPERM},
};

/* In root's sandbox a new file is root's outside, so a setuid one would serve any user of the host. */
static const struct {
    const char *name;
    unsigned mode_argument;
} sets_mode[] = {{"chmod", 1}, {"fchmod", 1}, {"fchmodat", 2}, {"creat", 1},
                 {"open", 2},  {"openat", 3}, {"mknod", 1},    {"mknodat", 2}};

static int add_rules_for_root(scmp_filter_ctx filter)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(sets_mode); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(sets_mode[i].name),
                             1, SCMP_CMP(sets_mode[i].mode_argument, SCMP_CMP_MASKED_EQ, S_ISUID, S_ISUID));
    return r;
}

static int add_rules(scmp_filter_ctx filter)
{
    int r = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(refused); i++)
        r = seccomp_rule_add(filter, SCMP_ACT_ERRNO((unsigned)refused[i].error),
                             seccomp_syscall_resolve_name(refused[i].name), 0);
    for (size_t i = 0; r == 0 && i < ARRAY_SIZE(refused_with); i++)
        r = seccomp_rule_add(
            filter, SCMP_ACT_ERRNO((unsigned)refused_with[i].error),
            seccomp_syscall_resolve_name(refused_with[i].name), 1,
            SCMP_CMP(refused_with[i].argument, SCMP_CMP_MASKED_EQ, LOW_32_BITS, refused_with[i].value));
    return r;
}

static int add_rules_with_listener(scmp_filter_ctx filter)
{
    return add_rules(filter) < 0 || seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(execve), 0) < 0
               ? -1
               : seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(execveat), 0);
}

/* Any other ABI that a kernel may offer kills the process. */
static int add_abis(scmp_filter_ctx filter)
{
    if (seccomp_arch_native() == SCMP_ARCH_X86_64)
        return seccomp_arch_add(filter, SCMP_ARCH_X86) < 0 ? -1 : seccomp_arch_add(filter, SCMP_ARCH_X32);
    return seccomp_arch_native() == SCMP_ARCH_AARCH64 ? seccomp_arch_add(filter, SCMP_ARCH_ARM) : 0;
}

static int print_filter(const char *name, int (*add)(scmp_filter_ctx))
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    /* As a tree, it is quicker to load: the kernel runs it once for each call that exists. */
    bool complete = filter && seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, AS_BINARY_TREE) >= 0 &&
                    add_abis(filter) >= 0 && add(filter) >= 0;
    return filter_print(name, filter, complete);
}

/* No ABI uses one of these numbers for execve. */
static void print_execveat_numbers(void)
{
    static const uint32_t abis[] = {SCMP_ARCH_NATIVE, SCMP_ARCH_X86, SCMP_ARCH_X32, SCMP_ARCH_ARM};
    printf("static const int execveat_numbers[] = {");
    for (size_t i = 0; i < ARRAY_SIZE(abis); i++)
        printf("%d, ", seccomp_syscall_resolve_name_arch(abis[i], "execveat"));
    puts("};");
}

int main(void)
{
    /* The kernel that builds stint need not be the one that runs it. */
    (void)seccomp_api_set(API_WITH_LISTENERS);
    print_execveat_numbers();
    return print_filter("filter_program", add_rules) < 0 ||
                   print_filter("filter_with_listener", add_rules_with_listener) < 0 ||
                   print_filter("filter_for_root", add_rules_for_root) < 0
               ? EXIT_FAILURE
               : EXIT_SUCCESS;
}
