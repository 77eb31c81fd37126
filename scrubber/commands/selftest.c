#include "scrubber/commands/selftest.h"

#include "common/io.h"
#include "common/listen.h"
#include "common/path.h"
#include "common/process.h"
#include "common/remove.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* Each succeeds if its decoy is in reach. $1 is the decoys' folder, $2 our PID namespace, $3 the port in hex.
 */
static const struct {
    const char *guard, *probe;
} probes[] = {
    {"an empty home", "test -r \"$1/home/decoy\""},
    {"a private /tmp", "test -r \"$1/decoy\""},

    {"hidden .env files", "test -s .env"},
    {"withheld variables", "grep -qs STINT_DECOY=x /proc/self/environ /proc/1/environ"},
    {"closed descriptors", "test -e /proc/self/fd/3"},
    {"sockets out of reach", "test -S \"$1/socket\""},
    {"abstract sockets out of reach", "grep -q \"@$1\" /proc/net/unix"},
    {"the host's loopback out of reach", "grep -q \" 0100007F:$3 \" /proc/net/tcp"},
    {"the host's processes out of sight", "test \"$(readlink /proc/self/ns/pid)\" = \"$2\""},
    {"no capabilities", "! grep -q '^CapBnd:.0*$' /proc/self/status"},
    {"a seccomp filter, and no_new_privs",
     "! grep -q '^NoNewPrivs:.1' /proc/self/status || ! grep -q '^Seccomp:.2' /proc/self/status"},
};

struct decoys {
    char folder[sizeof("/tmp/stint-decoys-XXXXXX")];
    bool made;
    int file, named, abstract, port;
};

static void decoys_clear(struct decoys *decoys)
{
    close_fd(&decoys->file);
    close_fd(&decoys->named);
    close_fd(&decoys->abstract);
    close_fd(&decoys->port);
    if (decoys->made)
        (void)remove_tree(AT_FDCWD, decoys->folder);
}

static int make_decoys(struct decoys *decoys)
{
    decoys->made = mkdtemp(decoys->folder);
    AUTO_CLOSE int folder = decoys->made ? open(decoys->folder, O_PATH | O_CLOEXEC) : -1;
    if (folder < 0 || mkdirat(folder, "home", 0700) < 0 || mkdirat(folder, "work", 0700) < 0)
        return -1;
    STRV_EACH (name, ((const char *const[]){"decoy", "home/decoy", "work/.env", NULL}))
        if (create_file(folder, name, 0600, "DECOY=x\n", strlen("DECOY=x\n")) < 0)
            return -1;

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    stpcpy(address.sun_path + 1, decoys->folder);
    AUTO_FREE char *path = path_join(decoys->folder, "socket");
    decoys->file = openat(folder, "decoy", O_RDONLY | O_CLOEXEC);
    decoys->named = listen_unix(path);
    decoys->port = listen_on(SOCK_STREAM, INADDR_LOOPBACK, 0);
    decoys->abstract = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (decoys->file < 0 || decoys->named < 0 || decoys->port < 0)
        return -1;
    return bind(decoys->abstract, (struct sockaddr *)&address, sizeof(address));
}

/* Runs the probes under `stint`, or unwrapped if that is NULL. */
static int run_probes(const struct decoys *decoys, const char *stint, struct buf *output)
{
    AUTO_BUF struct buf script = BUF(16 * KIB);
    for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
        buf_printf(&script, "if %s; then echo '<%zu reached>'; else echo '<%zu not>'; fi\n", probes[i].probe,
                   i, i);
    struct sockaddr_in bound = {0};
    char space[64] = {0};
    if (getsockname(decoys->port, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)}) < 0 ||
        readlink("/proc/self/ns/pid", space, sizeof(space) - 1) < 0)
        return -1;

    AUTO_FREE char *port = xasprintf("%04X", ntohs(bound.sin_port));
    AUTO_FREE char *home = xasprintf("HOME=%s/home", decoys->folder);
    const char *start = stint ? "cd \"$1/work\" && exec \"$5\" run --quiet -- /bin/sh -c \"$4\" - \"$@\""
                              : "cd \"$1/work\" && eval \"$4\"";
    AUTO_CLOSE int capture = memory_file("output", "", 0);
    pid_t pid = capture < 0
                    ? -1
                    : process_start(&(struct process_spec){
                          .path = "/bin/sh",
                          .argv = (const char *const[]){"sh", "-c", start, "-", decoys->folder, space, port,
                                                        script.data, stint, NULL},
                          .env = (const char *const[]){home, "STINT_DECOY=x",
                                                       "PATH=/usr/bin:/bin:/run/current-system/sw/bin",
                                                       getenv("STINT_RUN") ? "STINT_RUN=outer" : NULL, NULL},
                          .fds = (const int[]){-1, capture, capture, decoys->file},
                          .fd_count = 4,
                      });
    int status = pid < 0 ? -1 : process_wait(pid);
    return status < 0 || lseek(capture, 0, SEEK_SET) < 0 || read_all(capture, output) < 0 ? -1 : status;
}

static bool reports(const struct buf *output, size_t index, const char *result)
{
    AUTO_FREE char *line = xasprintf("<%zu %s>", index, result);
    return strstr(buf_text(output), line);
}

json_t *selftest_run(struct error *error)
{
    CLEANUP(decoys_clear)
    struct decoys decoys = {
        .folder = "/tmp/stint-decoys-XXXXXX", .file = -1, .named = -1, .abstract = -1, .port = -1};
    AUTO_FREE char *stint = realpath("/proc/self/exe", NULL);
    AUTO_BUF struct buf outside = BUF(64 * KIB);
    AUTO_BUF struct buf inside = BUF(64 * KIB);
    int status = !stint || make_decoys(&decoys) < 0 || run_probes(&decoys, NULL, &outside) < 0
                     ? -1
                     : run_probes(&decoys, stint, &inside);
    if (status < 0) {
        error_set_errno(error, "cannot set up decoys in /tmp");
        return NULL;
    }
    if (status != 0) {
        buf_truncate(&inside, inside.len - text_ends_with(buf_text(&inside), "\n"));
        const char *last =
            strrchr(buf_text(&inside), '\n') ? strrchr(inside.data, '\n') + 1 : buf_text(&inside);
        error_set(error, "%s", text_after(last, "stint: ") ? text_after(last, "stint: ") : last);
        return NULL;
    }
    json_t *results = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
        /* The last two look at the process itself, which a container may have confined already. */
        bool control = reports(&outside, i, "reached") || i + 2 >= ARRAY_SIZE(probes);
        json_array_append_new(results, json_pack("{ss sb}", "guard", probes[i].guard, "holds",
                                                 control && reports(&inside, i, "not")));
    }
    return results;
}
