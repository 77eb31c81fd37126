/* Compares two texts line by line. */
#pragma once

#include "common/buf.h"

struct diff_counts {
    size_t added, removed;
};

/* Appends the hunks of a unified diff. Their lines go through text_printable, but for tabs and line ends. */
struct diff_counts diff_hunks(const char *before, const char *after, struct buf *out);
