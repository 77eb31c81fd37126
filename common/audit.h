/* Appends to the log: JSON Lines, each holding the hash of the line before. docs/log.md has the format. */
#pragma once

#include "common/digest.h"
#include "common/error.h"
#include "common/json.h"

#define AUDIT_VERSION 1
#define AUDIT_LINE_MAX MIB
#define AUDIT_BATCH_MAX (64 * MIB)
#define AUDIT_FIRST_PREV "0000000000000000000000000000000000000000000000000000000000000000"
/* The event that owns up to the unfinished line before it. */
#define AUDIT_TORN "log.torn"

struct audit {
    const char *path;
    const char *run;
};

enum audit_durability {
    AUDIT_WRITTEN,
    AUDIT_ON_DISK,
    AUDIT_AT_ONCE, /* For a batch: written, but it fails rather than wait for the lock. */
};

/*
 * Stamps and appends one record, under a lock that concurrent runs share. Takes over `fields`, which cannot
 * replace a stamp. On failure the log is as it was.
 */
int audit_append(const struct audit *audit, const char *event, json_t *fields,
                 enum audit_durability durability, struct error *error);
/*
 * The same for a list of records, all or none, with one lock, one write and at most one sync. Each is an
 * object with its fields, its "event", and its "run" unless that is audit->run. Takes over the list.
 */
int audit_append_batch(const struct audit *audit, json_t *records, enum audit_durability durability,
                       struct error *error);

/* The end of a chain: the last record's number, and the hash of the last line. */
struct audit_chain {
    int64_t seq;
    struct digest prev;
};

#define AUDIT_CHAIN_EMPTY ((struct audit_chain){.prev = {AUDIT_FIRST_PREV}})

/*
 * Adds the chain's next record to `out`, as a line with its newline, and moves the chain on. It touches no
 * file. -1, with the chain as it was, if the record is too large or is not text.
 */
int audit_stamp(struct audit_chain *chain, const char *run, const char *event, json_t *fields,
                struct buf *out);

/* The record on a line, or NULL if the line is none. */
json_t *audit_parse(const char *line, size_t len);

/* The path of `runs/RUN` beside the log, for a run's larger files. Retention removes it with the run. */
char *audit_run_folder(const struct audit *audit);
/* Opens that folder, making it private if it is new. */
int audit_run_folder_open(const struct audit *audit, struct error *error);

/* The log under its lock, for a record that depends on the chain's end. Every other writer waits meanwhile.
 */
struct audit_writer {
    const struct audit *audit;
    int fd;
    off_t size;
    struct audit_chain chain;
    struct buf pending; /* Stamped lines that audit_commit will write. */
    bool impatient;
};

#define AUDIT_WRITER(of) ((struct audit_writer){.audit = (of), .fd = -1, .pending = BUF(AUDIT_BATCH_MAX)})
#define AUTO_WRITER CLEANUP(audit_release)

int audit_lock(struct audit_writer *writer, struct error *error);
/* Stamps a record. Takes over `fields`. */
int audit_add(struct audit_writer *writer, const char *event, json_t *fields, struct error *error);
/* Writes what was added, and keeps the lock. */
int audit_commit(struct audit_writer *writer, enum audit_durability durability, struct error *error);
void audit_release(struct audit_writer *writer);
