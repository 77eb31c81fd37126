/* git's pkt-line framing: four hex digits of length, which count themselves, and then the payload. */
#pragma once

#include "common/buf.h"

#define SHA1_HEX 40 /* The lengths of an object's id. */
#define SHA256_HEX 64

#define PACKET_HEAD 4
#define PACKET_MAX 65520
#define PACKET_FLUSH "0000"

enum packet_kind {
    PACKET_INCOMPLETE,
    PACKET_MALFORMED, /* Also the special packets of protocol v2, at which a lenient server ends a list. */
    PACKET_END,       /* A flush. */
    PACKET_DATA,
};

/* What is left of some bytes, or a part of them. */
struct bytes {
    const char *at;
    size_t len;
};

void bytes_skip(struct bytes *bytes, size_t len);
/* Skips the text if the bytes start with it. */
bool bytes_take(struct bytes *bytes, const char *text);

/* Takes one whole packet from the front of `input`. */
enum packet_kind packet_take(struct bytes *input, struct bytes *payload);
/* The payload up to any NUL, without a final newline. */
char *packet_text(const struct bytes *payload);
void packet_add(struct buf *output, const char *payload, size_t len);
void packet_printf(struct buf *output, const char *format, ...) PRINTF(2, 3);
