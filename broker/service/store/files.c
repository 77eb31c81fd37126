/*
 * The backend of a single process: the ordinary log, and a journal of changes to the tables. Each line of the
 * journal is {v, changes}, for one transaction.
 */
#include "broker/service/store/backend.h"
#include "common/audit.h"
#include "common/io.h"
#include "common/policy/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define JOURNAL "journal.jsonl"
#define JOURNAL_NEW "journal.new"
#define JOURNAL_VERSION 1
#define JOURNAL_MAX (1024 * MIB)
/* The journal is rewritten when it has doubled, and grown by this much more. */
#define JOURNAL_SLACK (256 * (off_t)KIB)

struct files {
    struct backend backend;
    const char *run;
    int folder;  /* Holds the lock. */
    int journal; /* -1 until it has been rewritten. */
    off_t size, rewritten_size;
    json_t *tables; /* What the journal amounts to. Its rows are shared with the event loop's copy. */
};

static int add_entry(struct buf *out, json_t *changes)
{
    json_auto_t *entry = json_pack("{si sO}", "v", JOURNAL_VERSION, "changes", changes);
    return json_add_line(out, entry);
}

static json_t *all_rows(const struct files *files)
{
    json_t *changes = json_array();
    const char *table = NULL;
    json_t *rows = NULL;
    json_object_foreach (files->tables, table, rows) {
        const char *key = NULL;
        json_t *row = NULL;
        json_object_foreach (rows, key, row)
            json_array_append_new(changes, json_pack("[ssO]", table, key, row));
    }
    return changes;
}

static int rewrite(struct files *files)
{
    json_auto_t *changes = all_rows(files);
    AUTO_BUF struct buf text = BUF(JOURNAL_MAX / 4);
    AUTO_CLOSE int fd =
        open_no_links(files->folder, JOURNAL_NEW, O_WRONLY | O_APPEND | O_CREAT | O_TRUNC, 0600);
    errno = fd < 0 ? errno : EFBIG;
    if (fd < 0 || add_entry(&text, changes) < 0 || write_all(fd, text.data, text.len) < 0 || fsync(fd) < 0 ||
        renameat(files->folder, JOURNAL_NEW, files->folder, JOURNAL) < 0)
        return -1;
    close_fd(&files->journal);
    if (fsync(files->folder) < 0)
        return -1;
    files->journal = take_fd(&fd);
    files->size = files->rewritten_size = (off_t)text.len;
    return 0;
}

/* A last line without its newline is a transaction that a crash cut short, and that nobody was told of. */
static int replay(struct files *files, const char *folder, struct error *error)
{
    AUTO_BUF struct buf text = BUF(JOURNAL_MAX);
    if (read_file_no_links(files->folder, JOURNAL, &text) < 0 && errno != ENOENT)
        return fail_errno(error, "cannot read %s/" JOURNAL, folder);
    const char *line = buf_text(&text);
    const char *end = line + text.len;
    for (size_t number = 1;; number++) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        if (!newline)
            return 0;
        json_auto_t *entry = json_parse_object(line, (size_t)(newline - line));
        if (json_number_at(entry, "v") != JOURNAL_VERSION)
            return fail(error,
                        "%s/" JOURNAL
                        ":%zu is damaged, or from a later release; restore the file or upgrade, "
                        "since starting without it would lift every block and the freeze",
                        folder, number);
        changes_apply(files->tables, json_object_get(entry, "changes"));
        line = newline + 1;
    }
}

static int begin(struct backend *backend, struct batch *batch, struct error *error)
{
    struct files *files = (struct files *)backend;
    if (replay(files, batch->setup->folder, error) < 0)
        return -1;
    batch->news = all_rows(files);
    batch->whole = true;
    return 0;
}

static int append(struct files *files, const struct batch *batch)
{
    bool bloated = files->size > 2 * files->rewritten_size + JOURNAL_SLACK;
    if ((files->journal < 0 || bloated) && rewrite(files) < 0)
        return -1;
    AUTO_BUF struct buf line = BUF(JOURNAL_MAX / 4);
    errno = EFBIG;
    if (add_entry(&line, batch->changes) < 0 || write_all(files->journal, line.data, line.len) < 0)
        return -1;
    return batch->durable ? fdatasync(files->journal) : 0;
}

static struct audit log_of(const struct files *files, const struct batch *batch)
{
    return (struct audit){.path = policy_log_path(batch->setup->policy), .run = files->run};
}

/* Most batches only lend what is held. Handing their records to another core costs more than writing them. */
static bool commit_at_once(struct backend *backend, struct batch *batch)
{
    struct files *files = (struct files *)backend;
    struct audit audit = log_of(files, batch);
    struct error ignored;
    return !batch->durable && json_array_size(batch->changes) == 0 && files->journal >= 0 &&
           audit_append_batch(&audit, json_incref(batch->records), AUDIT_AT_ONCE, &ignored) == 0;
}

/* The log comes first: after a crash between the two, no lease can be lent that lacks its `issue` record. */
static int commit(struct backend *backend, struct batch *batch, struct error *error)
{
    struct files *files = (struct files *)backend;
    struct audit audit = log_of(files, batch);
    if (json_array_size(batch->records) > 0 &&
        audit_append_batch(&audit, TAKE(batch->records), batch->durable ? AUDIT_ON_DISK : AUDIT_WRITTEN,
                           error) < 0)
        return -1;
    if (json_array_size(batch->changes) == 0 && files->journal >= 0)
        return 0;
    if (append(files, batch) < 0) {
        error_set_errno(error, "cannot write %s/" JOURNAL, batch->setup->folder);
        /* Every transaction now fails until the journal has been written anew, without this one. */
        close_fd(&files->journal);
        return -1;
    }
    files->size = lseek(files->journal, 0, SEEK_END);
    changes_apply(files->tables, batch->changes);
    return 0;
}

static void free_files(struct backend *backend)
{
    struct files *files = (struct files *)backend;
    close_fd(&files->journal);
    close_fd(&files->folder);
    json_decref(files->tables);
    free(files);
}

struct backend *files_open(const struct store_setup *setup, const char *run, struct error *error)
{
    AUTO_CLOSE int folder = open(setup->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) {
        error_set_errno(error, "cannot open %s", setup->folder);
        return NULL;
    }
    if (flock(folder, LOCK_EX | LOCK_NB) < 0) {
        error_set(error,
                  "another `stint serve` keeps its state in %s; stop it, or give both a service.database",
                  setup->folder);
        return NULL;
    }
    struct files *files = xcalloc(1, sizeof(*files));
    *files = (struct files){
        .backend = {.begin = begin, .commit = commit, .commit_at_once = commit_at_once, .free = free_files},
        .run = run,
        .folder = take_fd(&folder),
        .journal = -1,
        .tables = json_object()};
    return &files->backend;
}
