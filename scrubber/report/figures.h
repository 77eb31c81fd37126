/* The page's larger figures, and the rows that all its lists are made of. */
#pragma once

#include "scrubber/report/story.h"

/* An item's time, summary and tag; and its detail, if `detailed`. */
void figure_row(struct buf *page, const json_t *item, bool detailed);
void figure_timeline(struct buf *page, const struct story *story);
void figure_lifetimes(struct buf *page, const struct story *story);
void figure_commands(struct buf *page, const struct story *story);
void figure_diffs(struct buf *page, const struct story *story);
