/* Redacts a terminal's output as it comes, in pieces that may end anywhere. */
#pragma once

#include "common/redact.h"

/* Starts as all zeros. */
struct screen_text {
    struct buf raw;
    size_t passed; /* Its first bytes have gone out, and are kept since they may announce a secret. */
};

/* Appends to `out` what is settled, as valid UTF-8; with `last`, all the rest. `len` is at most 64 KiB. */
void screen_text_pass(struct screen_text *text, struct redactor *redactor, const char *bytes, size_t len,
                      bool last, struct buf *out);
