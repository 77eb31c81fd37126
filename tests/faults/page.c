#include "tests/faults/page.h"

#include "common/util.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FDS_SEEN 256
#define FRAMES_SHOWN 16

static struct page unmapped;
struct page *page = &unmapped;

static enum role role = ROLE_OTHER;
static pid_t first_pid;
static size_t (*sanitizer_bytes)(void);

/* A fork, such as the keeper, is not the process that it was forked from. */
static enum role own_role(void)
{
    return getpid() == first_pid ? role : ROLE_OTHER;
}

bool page_strikes(enum fault fault)
{
    if (page->fault != fault || !(page->roles & (1 << own_role())) || ++page->steps != page->at)
        return false;
    page->struck = true;
    return true;
}

static void lower(_Atomic int64_t *least, int64_t value)
{
    if (value < *least)
        *least = value;
}

/* Files in memory count as memory. */
void page_measure(void)
{
    if (!page->measuring || own_role() == ROLE_OTHER)
        return;
    struct mallinfo2 heap = mallinfo2();
    int64_t bytes = (int64_t)(sanitizer_bytes ? sanitizer_bytes() : heap.uordblks + heap.hblkhd);
    struct pollfd fds[FDS_SEEN];
    for (int fd = 0; fd < FDS_SEEN; fd++)
        fds[fd] = (struct pollfd){.fd = fd};
    if (poll(fds, FDS_SEEN, 0) < 0)
        return;
    int64_t open_fds = 0;
    for (int fd = 0; fd < FDS_SEEN; fd++) {
        struct stat st;
        if (fds[fd].revents & POLLNVAL)
            continue;
        open_fds++;
        if (fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && st.st_nlink == 0)
            bytes += st.st_size;
    }
    lower(&page->least_bytes[role], bytes);
    lower(&page->least_fds[role], open_fds);
}

char *const *page_environment(void)
{
    static const char *const names[] = {"LD_PRELOAD=", "ASAN_OPTIONS=", "GLIBC_TUNABLES=", PAGE_VARIABLE "="};
    static char *variables[ARRAY_SIZE(names) + 1];
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < ARRAY_SIZE(names) && count < ARRAY_SIZE(names); i++)
            if (strncmp(*variable, names[i], strlen(names[i])) == 0)
                variables[count++] = *variable;
    return variables;
}

static enum role role_of(char **argv)
{
    /* The address of the path that was run. NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *name = basename((const char *)getauxval(AT_EXECFN));
    if (strcmp(name, "stint-broker") == 0)
        return argv[1] && strcmp(argv[1], "upkeep") == 0 ? ROLE_OTHER : ROLE_BROKER;
    if (strcmp(name, "stint-gateway") == 0)
        return ROLE_GATEWAY;
    if (strcmp(name, "dynamic-helper") == 0)
        return ROLE_HELPER;
    return strcmp(name, "stint") == 0 ? ROLE_STINT : ROLE_OTHER;
}

/* From outside, the broker's crash looks like its orderly exit. The signal comes again on return. */
static void note_crash(int number)
{
    void *frames[FRAMES_SHOWN];
    page->crashed = number;
    backtrace_symbols_fd(frames, backtrace(frames, FRAMES_SHOWN), STDERR_FILENO);
}

__attribute__((constructor)) static void map_page(UNUSED int argc, char **argv)
{
    const char *path = getenv(PAGE_VARIABLE);
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *mapped = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    *(void **)&sanitizer_bytes = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT};
    for (size_t i = 0; i < ARRAY_SIZE(crashes) && !sanitizer_bytes; i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = note_crash, .sa_flags = (int)SA_RESETHAND},
                  NULL);
    role = role_of(argv);
    first_pid = getpid();
    page = mapped;
    page->pids[page->pid_count++ % PAGE_PIDS] = first_pid;
}
