/* What the host's git may take from a sandbox. These are allowlists: git keeps gaining ways to run a program.
 */
#pragma once

#include "scrubber/plan/plan.h"

/*
 * The entries of `config` that are harmless. `host` is the config that they would join; NULL if the
 * repository is the sandbox's own making, which may then say what kind it is and where it came from.
 */
json_t *admit_config(const struct plan *plan, json_t *config, const char *git_dir, const json_t *host);
bool admit_index_entry(const struct index_entry *entry);
/* HEAD, or a loose ref. */
bool admit_ref(const char *text, size_t len);
bool admit_ref_name(const char *name);
/* The length of the object name that the text starts with, or 0. */
size_t object_name_length(const char *text);

/* Appends what is harmless in a file of a merge, a rebase or a cherry-pick. Returns whether that is all of
 * it. */
bool admit_state(const char *path, const char *text, size_t len, struct buf *admitted);
bool admit_state_file(int folder, const char *name, const char *path);
