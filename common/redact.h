/*
 * Takes secrets out of text that is to be recorded: those that are known, and those with a known shape. The
 * processes of a run learn of known ones through a file in memory, to which the broker adds each before it
 * lends it, and from which it erases each that has ended. In that file, NULs lie between them. Nobody keeps a
 * copy of it.
 */
#pragma once

#include "common/json.h"

/* A shorter value would turn up in text by chance. */
#define REDACT_LEN_LEAST 8

/* All zeros is one that knows only shapes. */
struct redactor {
    int shared; /* That file, if above 0. Not owned. */
    struct buf known;
};

void redactor_add(struct redactor *redactor, const char *secret);
/* The same, for every redactor with this file, which there must be. -1 with errno. */
int redactor_share(struct redactor *redactor, const char *secret);
/* Erases from the file what one redactor_share added. One process at a time may call these two. */
void redactor_withdraw(struct redactor *redactor, const char *secret);
void redactor_clear(struct redactor *redactor);

/* Sets marks[i] for each secret byte. The text ends with a NUL, and has no other. */
void redact_mark(struct redactor *redactor, const char *text, bool *marks);
/* Appends the text, with XXX for each run of marked bytes. Returns whether there was any. */
bool redact_marked(const char *text, size_t len, const bool *marks, struct buf *out);
/* Both of those. */
bool redact_into(struct redactor *redactor, const char *text, struct buf *out);
/* A deep copy in which every string is redacted. */
json_t *redact_json(struct redactor *redactor, json_t *value);
/* How many of the last bytes may be the start of a known secret. */
size_t redact_unsettled(const struct redactor *redactor, const char *text, size_t len);
