#include "broker/log/retention.h"

#include "broker/log/checkpoint.h"
#include "broker/log/forward.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/log_reader.h"
#include "common/remove.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* A run marks its policy as used just before it writes run.start. */
#define POLICY_MARGIN_S 60

struct expiry {
    int64_t last_seq; /* 0 if nothing is to go. */
    time_t last_written;
};

/* Whole files only, and none that a destination is still waiting for. */
static struct expiry find_expired(const json_t *settings, const char *log)
{
    struct expiry expiry = {0};
    int64_t forwarded = forward_reached(settings);
    for (int64_t seq = 0; (seq = log_rotated_after(log, seq)) > 0 && seq <= forwarded;) {
        AUTO_FREE char *path = log_rotated_path(log, seq);
        struct stat st;
        if (stat(path, &st) < 0 || st.st_mtime > time(NULL) - json_number_at(settings, "keep"))
            break;
        expiry = (struct expiry){seq, st.st_mtime};
    }
    return expiry;
}

/* By the log's word, since `runs` may hold other things too. */
static int remove_runs(const char *log, const char *file, struct error *error)
{
    AUTO_FREE char *path = log_runs_folder(log);
    AUTO_CLOSE int runs = open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    if (runs < 0)
        return errno == ENOENT ? 0 : fail_errno(error, "cannot open %s", path);
    AUTO_READER struct log_reader reader = {0};
    if (log_open_file(&reader, file, error) < 0)
        return -1;
    for (;;) {
        json_auto_t *record = log_next_event(&reader, "run.start");
        const char *run = json_text_at(record, "run");
        if (!record)
            return log_check(&reader, error);
        if (text_made_of(run, TEXT_HEX) && remove_tree(runs, run) < 0)
            return fail_errno(error, "cannot remove %s/%s", path, run);
    }
}

static void remove_policies(const char *log, time_t unused_since)
{
    AUTO_FREE char *path = log_file(log, LOG_POLICIES);
    AUTO_LISTING DIR *listing = open_listing(AT_FDCWD, path);
    for (const struct dirent *entry = NULL; (entry = next_entry(listing));) {
        /* A link goes by the file that it leads to, which may have gone already. */
        struct stat st;
        if (fstatat(dirfd(listing), entry->d_name, &st, 0) < 0 ? errno == ENOENT : st.st_mtime < unused_since)
            (void)unlinkat(dirfd(listing), entry->d_name, 0);
    }
}

static int sign_for(const struct audit *audit, EVP_PKEY *key, int64_t last_seq, int64_t keep,
                    struct error *error)
{
    AUTO_WRITER struct audit_writer writer = AUDIT_WRITER(audit);
    if (audit_lock(&writer, error) < 0 ||
        audit_add(&writer, "log.pruned",
                  json_pack("{sI ss}", "up_to", (json_int_t)last_seq, "keep", duration_format(keep).text),
                  error) < 0)
        return -1;
    return checkpoint_append(&writer, key, last_seq + 1, error);
}

int retention_apply(const json_t *settings, const struct audit *audit, EVP_PKEY *key, struct error *error)
{
    int64_t keep = json_number_at(settings, "keep");
    struct expiry expiry = keep > 0 ? find_expired(settings, audit->path) : (struct expiry){0};
    if (expiry.last_seq == 0)
        return 0;
    if (sign_for(audit, key, expiry.last_seq, keep, error) < 0)
        return -1;
    for (int64_t seq = 0; (seq = log_rotated_after(audit->path, seq)) > 0 && seq <= expiry.last_seq;) {
        AUTO_FREE char *path = log_rotated_path(audit->path, seq);
        if (remove_runs(audit->path, path, error) < 0)
            return -1;
        if (unlink(path) < 0)
            return fail_errno(error, "cannot remove %s", path);
    }
    remove_policies(audit->path, expiry.last_written - POLICY_MARGIN_S);
    return 0;
}
