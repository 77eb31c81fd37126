/*
 * Messages of KEY=VALUE lines that end with an empty line: git's credential protocol, and what programs in
 * the sandbox say to the broker. docs/protocol.md describes both.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#define WIRE_VERSION "1"
#define WIRE_LINE_MAX 65535 /* With its newline, as in git. */
#define WIRE_MESSAGE_MAX (256 * KIB)
#define WIRE_BYTES_MAX 32000 /* Of a value that is given in hex. */

/* Where a sandbox finds its run's broker, and stint's programs. */
#define INSIDE_FOLDER "/run/stint"
#define INSIDE_SOCKET INSIDE_FOLDER "/broker.sock"
#define INSIDE_BIN INSIDE_FOLDER "/bin"
#define INSIDE_INIT INSIDE_FOLDER "/init"
/* In the runtime folder. It has a folder to itself, which can be mounted into a container. */
#define STANDING_SOCKET "standing/broker.sock"

/* A key that the reader wants. Others are skipped. */
struct wire_field {
    const char *key;
    const char *value; /* Points into the message, or is NULL. */
};

/* Whether the buffer holds a message's closing empty line. */
bool wire_complete(const struct buf *message);
/* Reads until the closing line or the end of input. -1 with errno. */
int wire_read(int fd, struct buf *message);
/*
 * Splits a message in place, at LF alone. Refuses control bytes, long or unfinished lines, lines with no
 * "=", and repeats of a wanted key. Errors name the line and never quote it.
 */
int wire_parse(struct buf *message, struct wire_field *fields, size_t count, struct error *error);
/* Appends a line; nothing if `value` is NULL. A value that could break the framing marks the buffer full. */
void wire_add(struct buf *message, const char *key, const char *value);
/* Any bytes, in hex; and the inverse, for a value that may be NULL. */
void wire_add_bytes(struct buf *message, const char *key, const struct buf *bytes);
int wire_bytes(const char *value, struct buf *bytes);
/* Appends the closing line. -1 if anything could not be added. */
int wire_finish(struct buf *message);
