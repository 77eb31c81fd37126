/* Signed checkpoints: records whose Ed25519 signature covers the chain before them. docs/log.md has the
 * format. */
#pragma once

#include "common/audit.h"
#include "common/log_files.h"

#include <openssl/evp.h>

/*
 * The fields of a checkpoint that must become the very next record of `chain`. `latest` is the last
 * checkpoint record that was made, from a copy kept apart from the chain, or NULL. `first` is 0, unless
 * retention is about to remove the records before that one.
 */
json_t *checkpoint_sign(EVP_PKEY *key, const struct audit_chain *chain, const json_t *latest, int64_t first,
                        struct error *error);
/* Whether a checkpoint record's signature is that key's. */
bool checkpoint_is_signed(const json_t *record, EVP_PKEY *key);

/* Under the writer's lock: adds a checkpoint, commits to disk, and updates the copy. */
int checkpoint_append(struct audit_writer *writer, EVP_PKEY *key, int64_t first, struct error *error);
