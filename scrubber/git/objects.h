/* Reads blobs from an object folder that a sandbox may have filled: as data, and checked against their names.
 */
#pragma once

#include "common/buf.h"

void git_blob_hash(const struct buf *content, unsigned char *hash, size_t hash_len);

/*
 * Fills the empty `content` from a loose object or a pack; alternates are not followed. What it reads and
 * unpacks is taken from `budget`, and it gives up when that is spent.
 */
int git_blob_read(const char *common_dir, const unsigned char *hash, size_t hash_len, size_t *budget,
                  struct buf *content);
