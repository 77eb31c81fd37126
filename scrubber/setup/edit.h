/* Changes to files that are the user's: whole or not at all, through links, and with their mode kept. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#define EDIT_FILE_MAX (8 * MIB)

/* Returns 1, or 0 if there is no such file. */
int edit_read(const char *path, struct buf *text, struct error *error);
/* Makes the file and its folders if they are missing. */
int edit_write(const char *path, const struct buf *text, struct error *error);
int edit_remove(const char *path, struct error *error);

/*
 * Keeps `body` at the end of a file whose comments start with "#", between two marks that name `owner`, a
 * form of `stint init`. NULL takes it out, and leaves the file as it was before, or absent. Prints what it
 * changed. Returns whether that was anything, or -1. A block that somebody has edited is left alone, as a
 * failure.
 */
int edit_block(const char *path, const char *owner, const char *body, struct error *error);
