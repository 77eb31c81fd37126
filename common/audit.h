/* Appends to the log: JSON Lines, each holding the hash of the line before. docs/log.md has the format. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define AUDIT_VERSION 1
#define AUDIT_LINE_MAX MIB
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
};

/*
 * Stamps and appends one record, under a lock that concurrent runs share. Takes over `fields`, which cannot
 * replace a stamp. On failure the log is as it was.
 */
int audit_append(const struct audit *audit, const char *event, json_t *fields,
                 enum audit_durability durability, struct error *error);

/* The record on a line, or NULL if the line is none. */
json_t *audit_parse(const char *line, size_t len);
