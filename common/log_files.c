#include "common/log_files.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEQ_DIGITS 20
#define ROTATED_SUFFIX ".jsonl"
#define LOCK_POLL_US 500
#define CHECKPOINT_EVERY_S 600
#define ROTATE_SIZE (64 * MIB)

char *log_file(const char *log, const char *name)
{
    AUTO_FREE char *real = path_resolved(log);
    return xasprintf("%s.d%s%s", real, name[0] ? "/" : "", name);
}

int log_folder_open(const char *log, const char *below, struct error *error)
{
    AUTO_FREE char *path = log_file(log, below);
    int fd = open_made_folder(AT_FDCWD, path, 0700);
    return fd >= 0 ? fd
                   : fail(error, "cannot write the log's folder %s: %s; mend that, or set audit.path", path,
                          strerror(errno));
}

char *log_runs_folder(const char *log)
{
    AUTO_FREE char *real = path_resolved(log);
    AUTO_FREE char *parent = path_parent(real);
    return path_join(parent, "runs");
}

char *log_rotated_path(const char *log, int64_t last_seq)
{
    AUTO_FREE char *name = xasprintf("%0*" PRId64 ROTATED_SUFFIX, SEQ_DIGITS, last_seq);
    return log_file(log, name);
}

/* 0 if the name is not a rotated file's. */
static int64_t number_of(const char *name)
{
    if (strspn(name, TEXT_DIGITS) != SEQ_DIGITS || !text_equal(name + SEQ_DIGITS, ROTATED_SUFFIX))
        return 0;
    size_t zeros = strspn(name, "0");
    AUTO_FREE char *digits = xstrndup(name + zeros, SEQ_DIGITS - zeros);
    uint64_t number = 0;
    return text_to_number(digits, INT64_MAX - 2, &number) < 0 ? 0 : (int64_t)number;
}

static int64_t find_rotated(const char *log, int64_t after, bool newest)
{
    AUTO_FREE char *folder = log_file(log, "");
    AUTO_LISTING DIR *listing = open_listing(AT_FDCWD, folder);
    if (!listing)
        return errno == ENOENT ? 0 : -1;
    int64_t best = 0;
    for (const struct dirent *entry = NULL; (entry = next_entry(listing));) {
        int64_t number = number_of(entry->d_name);
        if (number > after && (best == 0 || (number > best) == newest))
            best = number;
    }
    return best;
}

int64_t log_rotated_after(const char *log, int64_t seq)
{
    return find_rotated(log, seq, false);
}

int64_t log_rotated_newest(const char *log)
{
    return find_rotated(log, 0, true);
}

json_t *log_latest_checkpoint(const char *log)
{
    AUTO_FREE char *path = log_file(log, LOG_LATEST);
    json_auto_t *record = json_read_file(AT_FDCWD, path, 4 * KIB);
    return json_number_at(record, "seq") > 0 && json_text_at(record, "prev") ? TAKE(record) : NULL;
}

bool log_is_full(const json_t *settings, off_t size)
{
    int64_t limit = json_number_at(settings, "rotate_size");
    return size >= (limit > 0 ? limit : (int64_t)ROTATE_SIZE);
}

int64_t log_checkpoint_every(const json_t *settings)
{
    int64_t every = json_number_at(settings, "checkpoint_every");
    return every > 0 ? every : CHECKPOINT_EVERY_S;
}

bool log_upkeep_is_due(const json_t *settings)
{
    const char *log = json_text_at(settings, "path");
    struct stat st;
    if (stat(log, &st) < 0)
        return false;
    if (log_is_full(settings, st.st_size))
        return true;
    AUTO_FREE char *stamp = log_file(log, LOG_UPKEEP);
    if (stat(stamp, &st) < 0) {
        struct error ignored;
        AUTO_CLOSE int folder = log_folder_open(log, "", &ignored);
        return create_file(folder, LOG_UPKEEP, 0600, "", 0) < 0 && errno != EEXIST;
    }
    /* One from the future was made under a wrong clock. */
    return llabs(time(NULL) - st.st_mtime) >= log_checkpoint_every(settings);
}

/* Polls, because a blocking flock could not give up on a holder that has been stopped. */
int log_lock(int fd, int64_t wait_ms)
{
    int64_t deadline = clock_elapsed_ms() + wait_ms;
    while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK || clock_elapsed_ms() >= deadline)
            return -1;
        usleep(LOCK_POLL_US);
    }
    return 0;
}

bool log_is_at(int fd, const char *path)
{
    struct stat held;
    struct stat named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}
