/* Checks the log's chain, a line at a time, and names each place where it breaks. */
#pragma once

#include "common/audit.h"
#include "common/log_reader.h"

#include <stdio.h>

struct log_place {
    char file[32]; /* The name of a rotated file, or "". */
    size_t line;
};

struct log_chain {
    /* For the caller to set, if it likes. Without `objection`, every signature is taken on trust. */
    FILE *out; /* Gets the first findings, and remarks. */
    const char *(*objection)(void *data, const json_t *checkpoint);
    void *data;
    /* Lines without this text need only be checked, not returned, which is far quicker. It may change. */
    const char *wanted;

    long findings;
    struct error first_finding;
    size_t records;
    int64_t first;          /* The first record's number. */
    struct audit_chain end; /* The last one's, and the hash of the last line. */
    json_t *checkpoint; /* The last one with a good signature, or NULL. It covers the records before it. */

    struct log_place first_place, place; /* Of the first record, and of the last. */
    struct log_place stray_place;
    struct digest whole; /* Of the last record. */
    size_t strays;       /* Lines since then that are no records. */
    int64_t excused;     /* Retention has signed for the records before this one. */
    json_t *expected;    /* By number: checkpoints that are yet to be met. */
    json_t *previous;    /* The last checkpoint, signed well or not. */
    bool closing;
};

#define LOG_CHAIN                                                                                            \
    ((struct log_chain){.end = {.prev = {AUDIT_FIRST_PREV}}, .whole = {AUDIT_FIRST_PREV}, .excused = 1})
#define AUTO_CHAIN CLEANUP(log_chain_clear)

/* The chain must hold this checkpoint. Takes it over; NULL is none. */
void log_chain_expect(struct log_chain *chain, json_t *checkpoint);
/* Opens a log with the copy of its latest checkpoint expected. */
int log_chain_open(struct log_chain *chain, struct log_reader *reader, const char *log, struct error *error);
/* Reads and checks up to the next record, and returns it. NULL at the end, when the findings are complete. */
json_t *log_chain_next(struct log_chain *chain, struct log_reader *reader);
/* A finding of the caller's own. */
void log_chain_object(struct log_chain *chain, const char *text);
void log_chain_clear(struct log_chain *chain);
