/* Writes HTML. The format is the only markup: whatever is passed for it stays text. */
#pragma once

#include "common/buf.h"

/*
 * Knows %s, which is escaped for an element or a quoted attribute and shown as text_printable does; %jd; %f,
 * with two decimals; and %%.
 */
void markup(struct buf *page, const char *format, ...) PRINTF(2, 3);
/* Any bytes, as %s. Tabs are kept. */
void markup_text(struct buf *page, const char *text, size_t len);
