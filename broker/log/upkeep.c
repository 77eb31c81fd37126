#include "broker/log/upkeep.h"

#include "broker/log/checkpoint.h"
#include "broker/log/forward.h"
#include "broker/log/keys.h"
#include "broker/log/retention.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/log_reader.h"
#include "common/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_WAIT_MS (60 * MS_PER_S)
/* Retention removes whole files, so with audit.keep none is written for much longer than this. */
#define FILE_AGE_MOST_S 86400

static bool is_old(const char *log)
{
    AUTO_READER struct log_reader reader = {0};
    struct error ignored;
    json_auto_t *first = log_open_file(&reader, log, &ignored) < 0 ? NULL : log_next_record(&reader, NULL);
    time_t began = 0;
    return first && clock_parse(json_text_at(first, "time"), &began) == 0 &&
           began < time(NULL) - FILE_AGE_MOST_S;
}

/* Under the lock. Writers that wait for it find the file gone, and go on from its end in a new one. */
static int move_aside(const struct audit_writer *writer, const char *path, struct error *error)
{
    const char *log = writer->audit->path;
    if (log_rotated_newest(log) >= writer->chain.seq)
        return fail(error, "cannot rotate %s, whose numbers go back; see `stint log verify`", log);
    AUTO_FREE char *real = path_resolved(log);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = open_no_links(AT_FDCWD, parent, O_RDONLY | O_DIRECTORY, 0);
    if (folder < 0 || rename(real, path) < 0 || fsync(folder) < 0)
        return fail_errno(error, "cannot move the log to %s", path);
    return 0;
}

static int sign_and_rotate(const json_t *settings, const struct audit *audit, EVP_PKEY *key,
                           struct error *error)
{
    AUTO_WRITER struct audit_writer writer = AUDIT_WRITER(audit);
    if (audit_lock(&writer, error) < 0)
        return -1;
    json_auto_t *latest = log_latest_checkpoint(audit->path);
    bool rotate =
        log_is_full(settings, writer.size) || (json_object_get(settings, "keep") && is_old(audit->path));
    if (!rotate && latest && json_number_at(latest, "seq") == writer.chain.seq)
        return 0;
    if (checkpoint_append(&writer, key, 0, error) < 0)
        return -1;
    if (!rotate)
        return 0;

    AUTO_FREE char *path = log_rotated_path(audit->path, writer.chain.seq);
    if (move_aside(&writer, path, error) < 0)
        return -1;
    audit_release(&writer);
    if (audit_lock(&writer, error) < 0 ||
        audit_add(&writer, "log.rotated", json_pack("{ss}", "file", path_name(path)), error) < 0)
        return -1;
    return checkpoint_append(&writer, key, 0, error);
}

int log_upkeep(const json_t *settings, struct error *error)
{
    char id[17] = "";
    (void)random_hex(id, sizeof(id));
    const struct audit audit = {json_text_at(settings, "path"), id};
    AUTO_CLOSE int folder = log_folder_open(audit.path, "", error);
    if (folder < 0)
        return -1;
    /* Marked before the attempt, so that a key that is out of reach is not asked for at every exit. */
    AUTO_CLOSE int lock = open_no_links(folder, LOG_UPKEEP, O_RDWR | O_CREAT, 0600);
    if (lock < 0 || futimens(lock, NULL) < 0 || log_lock(lock, LOCK_WAIT_MS) < 0)
        return fail_errno(error, "cannot lock %s.d/" LOG_UPKEEP, audit.path);
    AUTO_LOG_KEY EVP_PKEY *key = log_key_open(settings, error);
    if (!key || sign_and_rotate(settings, &audit, key, error) < 0)
        return -1;
    return retention_apply(settings, &audit, key, error);
}

int log_attend(const json_t *settings, const json_t *network, struct error *error)
{
    /* Records go out whether or not they could be signed. */
    int r = log_upkeep_is_due(settings) ? log_upkeep(settings, error) : 0;
    return forward_all(settings, network, NULL, error) < 0 ? -1 : r;
}
