/* Writes what a terminal showed as asciicast v2, without its secrets. */
#pragma once

#include "scrubber/record/journal.h"
#include "scrubber/record/screen_text.h"

struct transcript {
    struct journal *journal;
    int fd; /* With -1, these do nothing. */
    int64_t began_ms, last_ms;
    unsigned columns, rows;
    struct screen_text text;
    size_t size;
    size_t lost;       /* Bytes of output. */
    const char *cause; /* Of that. */
};

/* Creates the file, with the size of this terminal in its header. */
int transcript_open(struct transcript *transcript, int terminal, struct error *error);
void transcript_show(struct transcript *transcript, const char *bytes, size_t len);
void transcript_resize(struct transcript *transcript, unsigned columns, unsigned rows);
/* Logs the file's digest. */
void transcript_finish(struct transcript *transcript);
