/* Carrying changes from one config file to another. */
#pragma once

#include "scrubber/git/config.h"

/* "SECTION.SUBSECTION.NAME", or "SECTION.NAME". */
char *git_entry_key(const json_t *entry);

/*
 * Appends to `merged` the text `target`, in which each key that differs between `base` and `changed` has the
 * values that it has in `changed`. Other lines, comments too, stay as they are. -1 if `target` is no config,
 * or the result would not read as that.
 */
int git_config_merge(json_t *base, json_t *changed, const char *target, size_t len, struct buf *merged);
