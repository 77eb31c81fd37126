#include "scrubber/record/exec_call.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/sandbox/filter.h"
#include "scrubber/sandbox/identity.h"
#include "scrubber/settings/clean.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define WORDS_MAX 1024
#define WORD_KEPT_MAX (8 * KIB)
#define WORDS_KEPT_MAX (32 * KIB)
/* More is read than is kept, so that a secret at the cut is still recognised. */
#define WORD_READ_MAX (2 * WORD_KEPT_MAX)
#define BLOCK 4096 /* Never more than a page. */
#define ANCESTORS_MAX 32
#define FORKED_WITHOUT_EXEC 0x40 /* Among the flags in /proc/PID/stat. */
#define STAT_FIELDS_BEFORE_FLAGS 4

struct memory {
    pid_t pid;
    size_t pointer_size;
    bool unreadable;
    bool loaded;
    uint64_t start;
    char block[BLOCK];
};

/* The arguments, each followed by a newline. */
struct words {
    struct buf text;
    size_t count;
    size_t ends[WORDS_MAX];
    bool truncated;
};

/* The block may hold a token. */
static void memory_clear(struct memory *memory)
{
    explicit_bzero(memory->block, sizeof(memory->block));
}

/* The bytes from `address` to the end of its block. */
static const char *peek(struct memory *memory, uint64_t address, size_t *len)
{
    uint64_t start = address - address % BLOCK;
    if (!memory->loaded || memory->start != start) {
        /* An address in another process. NOLINTNEXTLINE(performance-no-int-to-ptr) */
        struct iovec theirs = {(void *)(uintptr_t)start, BLOCK};
        memory->start = start;
        memory->loaded =
            process_vm_readv(memory->pid, &(struct iovec){memory->block, BLOCK}, 1, &theirs, 1, 0) == BLOCK;
    }
    memory->unreadable = memory->unreadable || !memory->loaded;
    *len = BLOCK - address % BLOCK;
    return memory->loaded ? memory->block + address % BLOCK : NULL;
}

/* Appends a string, or its first `max` bytes. */
static void read_string(struct memory *memory, uint64_t address, size_t max, struct buf *out)
{
    size_t len = 0;
    for (const char *bytes = NULL; max > 0 && (bytes = peek(memory, address, &len)); address += len) {
        size_t used = strnlen(bytes, len < max ? len : max);
        buf_add(out, bytes, used);
        max = used < len ? 0 : max - used;
    }
}

/* 0 if it cannot be read. It need not be aligned. */
static uint64_t read_pointer(struct memory *memory, uint64_t address)
{
    union {
        char bytes[sizeof(uint64_t)];
        uint64_t wide;
        uint32_t narrow;
    } pointer = {0};
    for (size_t i = 0, len = 0; i < memory->pointer_size; i++) {
        const char *byte = peek(memory, address + i, &len);
        if (!byte)
            return 0;
        pointer.bytes[i] = *byte;
    }
    return memory->pointer_size == sizeof(uint64_t) ? pointer.wide : pointer.narrow;
}

static void read_words(struct memory *memory, uint64_t list, struct words *words)
{
    /* A second view, since the list and its strings seldom share a block. */
    CLEANUP(memory_clear) struct memory strings = {.pid = memory->pid};
    for (uint64_t word = 0; list && (word = read_pointer(memory, list)); list += memory->pointer_size) {
        words->truncated = words->count == WORDS_MAX || words->text.len >= WORDS_KEPT_MAX;
        if (words->truncated)
            break;
        read_string(&strings, word, WORD_READ_MAX, &words->text);
        words->ends[words->count++] = words->text.len;
        buf_add_char(&words->text, '\n');
    }
    memory->unreadable = memory->unreadable || strings.unreadable;
}

/* A value that fills its argument, or stands in quotes, may have separators in it. */
static size_t passed_length(const struct words *words, size_t at)
{
    const char *text = buf_text(&words->text);
    size_t start = 0;
    size_t i = 0;
    for (; words->ends[i] < at; i++)
        start = words->ends[i] + 1;
    size_t rest = words->ends[i] - at;
    if (at > start && strchr("\"'", text[at - 1])) {
        const char *closing = memchr(text + at, text[at - 1], rest);
        return closing ? (size_t)(closing - text) - at : rest;
    }
    bool whole = start + strcspn(text + start, WORD_SEPARATORS) >= at;
    /* As after `sh -c`, where commands may follow an assignment. */
    bool script = i > 0 && start >= 2 && text[start - 2] == 'c';
    return whole && !script ? rest : strcspn(text + at, WORD_SEPARATORS);
}

static json_t *redacted_words(struct words *words, struct redactor *redactor)
{
    const char *text = buf_text(&words->text);
    AUTO_FREE bool *marks = xcalloc(words->text.len + 1, sizeof(*marks));
    redact_mark(redactor, text, marks);
    size_t len = 0;
    for (const char *at = text; (at = text_passed_secret(at)) && *at; at += len ? len : 1) {
        len = passed_length(words, (size_t)(at - text));
        memset(marks + (at - text), true, len);
    }

    json_t *list = json_array();
    for (size_t i = 0, start = 0; i < words->count; start = words->ends[i++] + 1) {
        size_t room = WORDS_KEPT_MAX - start < WORD_KEPT_MAX ? WORDS_KEPT_MAX - start : WORD_KEPT_MAX;
        len = words->ends[i] - start;
        words->truncated = words->truncated || len > room;
        AUTO_BUF struct buf word = BUF(3 * WORD_KEPT_MAX);
        (void)redact_marked(text + start, len < room ? len : room, marks + start, &word);
        json_array_append_new(list, json_printable(buf_text(&word)));
    }
    return list;
}

static int open_inside(int root, const char *path, uint64_t links)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | links};
    return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* Not every failure counts: /proc/self, for one, leads nowhere from out here. */
static bool is_absent_below(int root, const char *path)
{
    AUTO_CLOSE int direct = open_inside(root, path, RESOLVE_NO_SYMLINKS);
    if (direct >= 0 || errno != ELOOP)
        return direct < 0 && errno == ENOENT;
    const char *name = strrchr(path, '/') + 1;
    AUTO_FREE char *parent = xstrndup(path, (size_t)(name - path));
    AUTO_CLOSE int folder = open_inside(root, parent, RESOLVE_NO_MAGICLINKS);
    struct stat st;
    return folder >= 0 && name[0] && fstatat(folder, name, &st, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
}

static bool is_absent(pid_t pid, const char *path, bool as_root)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/root", (int)pid);
    AUTO_CLOSE int root = path[0] == '/' ? open(link, O_PATH | O_CLOEXEC) : -1;
    /* With root's rights, the answer would tell of folders that the sandbox cannot search. */
    if (as_root) {
        (void)setfsgid(identity_stand_in());
        (void)setfsuid(identity_stand_in());
    }
    bool absent = root >= 0 && is_absent_below(root, path);
    if (as_root) {
        (void)setfsuid(geteuid());
        (void)setfsgid(getegid());
    }
    return absent;
}

static char *read_link_of(pid_t pid, const char *name)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/%s", (int)pid, name);
    char target[PATH_MAX];
    ssize_t len = readlink(link, target, sizeof(target));
    return len < 0 ? NULL : xstrndup(target, (size_t)len);
}

static void read_start_of(pid_t pid, const char *name, char *text, size_t size)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", (int)pid, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = read(fd, text, size - 1);
    text[len > 0 ? len : 0] = '\0';
}

static pid_t number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? (pid_t)strtol(at + strlen(label), NULL, 10) : 0;
}

/* Steps over subshells and the like, which have no record. */
static pid_t nearest_program(pid_t pid)
{
    for (int i = 0; i < ANCESTORS_MAX; i++) {
        char stat[256];
        read_start_of(pid, "stat", stat, sizeof(stat));
        char *at = strrchr(stat, ')');
        if (!at || strlen(at) < strlen(") S "))
            break;
        pid_t parent = (pid_t)strtol(at + strlen(") S "), &at, 10);
        for (int field = 0; field < STAT_FIELDS_BEFORE_FLAGS; field++)
            (void)strtol(at, &at, 10);
        if (!(strtoul(at, NULL, 10) & FORKED_WITHOUT_EXEC))
            break;
        pid = parent;
    }
    return pid;
}

static json_t *describe_caller(pid_t thread, struct journal *journal)
{
    char status[512];
    read_start_of(thread, "status", status, sizeof(status));
    pid_t parent = nearest_program(number_after(status, "\nPPid:"));
    AUTO_FREE char *cwd = read_link_of(thread, "cwd");
    AUTO_FREE char *program = read_link_of(parent, "exe");
    return json_pack("{so* si si so*}", "cwd", cwd ? journal_text(journal, cwd) : NULL, "pid",
                     (int)number_after(status, "\nTgid:"), "ppid", (int)parent, "parent",
                     program ? journal_text(journal, program) : NULL);
}

static char *joined_to_descriptor(pid_t pid, int fd, const char *path)
{
    AUTO_FREE char *name = xasprintf("fd/%d", fd);
    AUTO_FREE char *base = fd == AT_FDCWD || path[0] == '/' ? NULL : read_link_of(pid, name);
    return !base ? xstrdup(path) : path[0] ? path_join(base, path) : TAKE(base);
}

json_t *exec_call_describe(const struct seccomp_notif *call, struct journal *journal, bool as_root)
{
    bool wide = (call->data.arch & __AUDIT_ARCH_64BIT) && !((unsigned)call->data.nr & X32_CALL_BIT);
    uint64_t mask = call->data.arch & __AUDIT_ARCH_64BIT ? UINT64_MAX : UINT32_MAX;
    bool at = filter_call_is_execveat(call->data.nr);
    CLEANUP(memory_clear) struct memory memory = {.pid = (pid_t)call->pid, .pointer_size = wide ? 8 : 4};

    AUTO_BUF struct buf path = BUF(PATH_MAX);
    read_string(&memory, call->data.args[at] & mask, PATH_MAX, &path);
    if (!memory.unreadable && is_absent(memory.pid, buf_text(&path), as_root))
        return NULL;
    AUTO_FREE char *program =
        joined_to_descriptor(memory.pid, at ? (int)call->data.args[0] : AT_FDCWD, buf_text(&path));

    struct words words = {.text = BUF(WORDS_KEPT_MAX + WORD_READ_MAX + 1)};
    read_words(&memory, call->data.args[at + 1] & mask, &words);
    json_t *fields = json_pack("{so so}", "program", journal_text(journal, program), "argv",
                               redacted_words(&words, &journal->redactor));
    buf_clear(&words.text);
    json_object_update_new(fields, describe_caller(memory.pid, journal));
    if (words.truncated)
        json_object_set_new(fields, "truncated", json_true());
    if (memory.unreadable)
        json_object_set_new(fields, "unreadable", json_true());
    return fields;
}
