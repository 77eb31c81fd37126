/*
 * A growing byte buffer with a ceiling. Its storage is erased when it moves or is released, so it is also
 * the type for secrets. An append past the ceiling adds nothing and sets `full`, which stays set: a run of
 * appends needs one check at its end.
 */
#pragma once

#include "common/util.h"

struct buf {
    char *data; /* Ends with a NUL that `len` does not count. NULL until the first append. */
    size_t len;
    size_t capacity;
    size_t max;
    bool full;
};

#define BUF(ceiling) ((struct buf){.max = (ceiling)})
#define AUTO_BUF CLEANUP(buf_clear)

/* These return 0, or -1 if the buffer is full. */
int buf_add(struct buf *buf, const void *bytes, size_t len);
int buf_add_text(struct buf *buf, const char *text);
int buf_add_char(struct buf *buf, char c);
/* Makes room for `more` bytes. */
int buf_reserve(struct buf *buf, size_t more);
/* The bytes that `len` digits of base64 give, in either alphabet, for the programs that load no OpenSSL. */
int buf_add_from_base64(struct buf *buf, const char *digits, size_t len);
int buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);

/* The contents as a string; never NULL. */
const char *buf_text(const struct buf *buf);
/* Keeps the first `len` bytes. */
void buf_truncate(struct buf *buf, size_t len);
/* Drops the first `len` bytes. */
void buf_consume(struct buf *buf, size_t len);
/* Erases and releases the storage. The buffer can be used again. */
void buf_clear(struct buf *buf);
