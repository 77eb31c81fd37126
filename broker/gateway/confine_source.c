/* Runs at build time, and prints the gateway's seccomp filter as C: libseccomp crashes if memory runs out. */
#include "common/filter_print.h"
#include "common/util.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define API_WITH_KILL_PROCESS 3

#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__riscv)
#error "Where socketcall(2) exists, seccomp cannot see a socket's family: this filter would not hold."
#endif

#define IS(index, value)                                                                                     \
    {                                                                                                        \
        (index), SCMP_CMP_EQ, (value), 0                                                                     \
    }
#define LACKS(index, bits)                                                                                   \
    {                                                                                                        \
        (index), SCMP_CMP_MASKED_EQ, (bits), 0                                                               \
    }
#define TCP_TYPE (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)

static const int free_calls[] = {
    /* Descriptors that it already has. */
    SCMP_SYS(accept4), SCMP_SYS(close), SCMP_SYS(connect), SCMP_SYS(getsockname), SCMP_SYS(pipe2),
    SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(recvfrom), SCMP_SYS(recvmsg), SCMP_SYS(sendto),
    SCMP_SYS(shutdown), SCMP_SYS(splice), SCMP_SYS(write), SCMP_SYS(writev),
    /* Waiting. */
    SCMP_SYS(clock_gettime), SCMP_SYS(epoll_ctl), SCMP_SYS(epoll_pwait), SCMP_SYS(epoll_wait),
    SCMP_SYS(gettimeofday), SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(restart_syscall),
    /* Itself, as libc and the sanitizers need it. */
    SCMP_SYS(brk), SCMP_SYS(exit_group), SCMP_SYS(getpid), SCMP_SYS(getrandom), SCMP_SYS(gettid),
    SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(rt_sigreturn), SCMP_SYS(sigaltstack)};

static const struct {
    int call;
    unsigned count;
    struct scmp_arg_cmp arguments[3];
} narrowed_calls[] = {
    {SCMP_SYS(socket), 3, {IS(0, AF_INET), IS(1, TCP_TYPE), IS(2, 0)}},
    {SCMP_SYS(socket), 3, {IS(0, AF_INET6), IS(1, TCP_TYPE), IS(2, 0)}},
    {SCMP_SYS(getsockopt), 1, {IS(1, SOL_SOCKET)}},
    {SCMP_SYS(getsockopt), 2, {IS(1, IPPROTO_TCP), IS(2, TCP_INFO)}},
    {SCMP_SYS(setsockopt), 2, {IS(1, SOL_SOCKET), IS(2, SO_KEEPALIVE)}},
    {SCMP_SYS(setsockopt), 2, {IS(1, SOL_SOCKET), IS(2, SO_LINGER)}},
    {SCMP_SYS(setsockopt), 2, {IS(1, IPPROTO_TCP), IS(2, TCP_NODELAY)}},
    {SCMP_SYS(setsockopt), 2, {IS(1, IPPROTO_TCP), IS(2, TCP_CORK)}},
    {SCMP_SYS(ioctl), 1, {IS(1, FIONREAD)}},
    /* F_SETOWN and O_ASYNC would have the kernel send signals on its behalf. */
    {SCMP_SYS(fcntl), 1, {IS(1, F_GETFL)}},
    {SCMP_SYS(fcntl), 2, {IS(1, F_SETFL), LACKS(2, O_ASYNC)}},
    {SCMP_SYS(fcntl), 1, {IS(1, F_SETPIPE_SZ)}},
    /* pthread_once, on which OpenSSL relies, wakes any waiters. */
    {SCMP_SYS(futex), 1, {IS(1, FUTEX_WAKE_PRIVATE)}},
    {SCMP_SYS(mmap), 1, {LACKS(2, PROT_EXEC)}},
    {SCMP_SYS(mprotect), 1, {LACKS(2, PROT_EXEC)}},
    {SCMP_SYS(madvise), 1, {IS(2, MADV_DONTNEED)}},
};

/* Returns 0 or a negative errno, as libseccomp does. */
static int add_rules(scmp_filter_ctx filter)
{
    int status = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; status == 0 && i < ARRAY_SIZE(free_calls); i++)
        status = seccomp_rule_add(filter, SCMP_ACT_ALLOW, free_calls[i], 0);
    for (size_t i = 0; status == 0 && i < ARRAY_SIZE(narrowed_calls); i++)
        status = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, narrowed_calls[i].call,
                                        narrowed_calls[i].count, narrowed_calls[i].arguments);
    return status;
}

int main(void)
{
    /* The kernel that builds stint need not be the one that runs it. */
    (void)seccomp_api_set(API_WITH_KILL_PROCESS);
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    return filter_print("confine_program", filter, filter && add_rules(filter) == 0) < 0 ? EXIT_FAILURE
                                                                                         : EXIT_SUCCESS;
}
