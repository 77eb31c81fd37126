/* The way into the log for the processes beside a sandbox. docs/record.md describes what they write. */
#pragma once

#include "common/audit.h"
#include "common/redact.h"
#include "scrubber/plan/plan.h"

struct journal {
    struct audit audit;
    struct redactor redactor;
    size_t dropped; /* Records. */
};

/* Makes the run's file of known secrets (common/redact.h), with those that enter at launch. */
int journal_share(const struct plan *plan, struct error *error);
/* `lent` is that file. */
struct journal journal_of(const struct plan *plan, int lent);
/* Whether the word quotes the value of a variable that was withheld or let in. Tells `redactor`, if given. */
bool journal_quoted_value(const struct plan *plan, const char *word, struct redactor *redactor);
/* Adds the values of withheld variables with the names of secrets. The broker is not told of those. */
void journal_learn_withheld(struct journal *journal, const struct plan *plan);

/* A string for a record: redacted and printable. */
json_t *journal_text(struct journal *journal, const char *text);
/* Takes over `fields`. A failure is counted. */
void journal_write(struct journal *journal, const char *event, json_t *fields);
/* Logs and counts records that were left out, if any were. */
void journal_drop(struct journal *journal, const char *what, size_t count, const char *reason);
/* The same where their number is not known. */
void journal_gap(struct journal *journal, const char *what, const char *reason);

/* Creates a file in the run's folder. */
int journal_create(const struct journal *journal, const char *name, struct error *error);
/* The fields that name and vouch for that file, once it is written. NULL if it cannot be read. */
json_t *journal_seal(int fd, const char *name);
