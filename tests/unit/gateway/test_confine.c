/* Each attempt is made by a child, on itself or on what it made, once confined and once as a control. */
#include "broker/gateway/confine.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define TCP (SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC)
#define EXIT_NOT_CONFINED 255

static long try_exec(void)
{
    return execl("/bin/sh", "sh", "-c", ":", (char *)NULL);
}

static long try_fork(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child < 0 ? -1 : waitpid(child, NULL, 0);
}

static long try_kill(void)
{
    return kill(getpid(), 0);
}

static long try_tgkill(void)
{
    return tgkill(getpid(), gettid(), 0);
}

static long try_signal_on_input(void)
{
    return fcntl(socket(AF_INET, TCP, 0), F_SETOWN, getpid());
}

static long try_async_flag(void)
{
    return fcntl(socket(AF_INET, TCP, 0), F_SETFL, O_ASYNC);
}

static long try_async_ioctl(void)
{
    return ioctl(socket(AF_INET, TCP, 0), FIOASYNC, &(int){1});
}

static long try_trace(void)
{
    return ptrace(PTRACE_TRACEME, 0, NULL, NULL);
}

static long try_reading_memory(void)
{
    char bytes[2] = {0};
    return process_vm_readv(getpid(), &(struct iovec){bytes, 1}, 1, &(struct iovec){bytes + 1, 1}, 1, 0);
}

static long try_open(void)
{
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static long try_openat2(void)
{
    struct open_how how = {.flags = O_PATH};
    return syscall(SYS_openat2, AT_FDCWD, "/", &how, sizeof(how));
}

static long try_unix_socket(void)
{
    return socket(AF_UNIX, TCP, 0);
}

static long try_unix_socket_with_high_bits(void)
{
    return syscall(SYS_socket, (long)AF_INET << 32 | AF_UNIX, TCP, 0);
}

static long try_socket_pair(void)
{
    int pair[2];
    return socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
}

static long try_udp_socket(void)
{
    return socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static long try_executable_memory(void)
{
    return mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED ? -1 : 0;
}

static long try_becoming_dumpable(void)
{
    return prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
}

static long (*const forbidden[])(void) = {
    try_exec,
    try_fork,
    try_kill,
    try_tgkill,
    try_signal_on_input,
    try_async_flag,
    try_async_ioctl,
    try_trace,
    try_reading_memory,
    try_open,
    try_openat2,
    try_unix_socket,
    try_unix_socket_with_high_bits,
    try_socket_pair,
    try_udp_socket,
    try_executable_memory,
    try_becoming_dumpable,
};

/* The attempt's errno, or 0, or the negated signal that ended it. */
static int outcome(long (*attempt)(void), bool confined)
{
    pid_t child = fork();
    if (child == 0) {
        struct error error;
        if (confined && confine(&error) < 0)
            _exit(EXIT_NOT_CONFINED);
        _exit(attempt() < 0 ? errno : 0);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

START_TEST(what_works_unconfined_is_refused)
{
    ck_assert_int_eq(outcome(forbidden[_i], false), 0);
    ck_assert_int_eq(outcome(forbidden[_i], true), EPERM);
}
END_TEST

static long try_own_work(void)
{
    AUTO_FREE char *block = xcalloc(8, MIB);
    return socket(AF_INET, TCP, 0) + block[0];
}

START_TEST(memory_and_tcp_are_left)
{
    ck_assert_int_eq(outcome(try_own_work, true), 0);
}
END_TEST

/* The gateway ignores a failure of these, so a refusal would go unseen. */
static const int socket_options[][2] = {
    {IPPROTO_TCP, TCP_NODELAY}, {IPPROTO_TCP, TCP_CORK}, {SOL_SOCKET, SO_KEEPALIVE}, {SOL_SOCKET, SO_LINGER}};

static long try_socket_options(void)
{
    const int on[2] = {1, 0};
    int fd = socket(AF_INET, TCP, 0);
    for (size_t i = 0; i < ARRAY_SIZE(socket_options); i++)
        if (setsockopt(fd, socket_options[i][0], socket_options[i][1], on, sizeof(on)) < 0)
            return -1;
    return 0;
}

START_TEST(its_socket_options_are_left)
{
    ck_assert_int_eq(outcome(try_socket_options, true), 0);
}
END_TEST

#ifdef __x86_64__
static long try_x32_call(void)
{
    (void)syscall(__X32_SYSCALL_BIT | SYS_getpid);
    return 0;
}

START_TEST(a_call_of_another_abi_is_fatal)
{
    ck_assert_int_eq(outcome(try_x32_call, false), 0);
    ck_assert_int_eq(outcome(try_x32_call, true), -SIGSYS);
}
END_TEST
#endif

void add_tests(TCase *tests)
{
    add_table_test(tests, what_works_unconfined_is_refused, forbidden);
    tcase_add_test(tests, memory_and_tcp_are_left);
    tcase_add_test(tests, its_socket_options_are_left);
#ifdef __x86_64__
    tcase_add_test(tests, a_call_of_another_abi_is_fatal);
#endif
}
