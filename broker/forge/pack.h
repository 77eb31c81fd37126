/*
 * The commits at the start of a pack, which is where git puts them. Each id is computed here from the
 * commit's content, so nothing that a pack claims can add a false parent. What cannot be read is left out.
 */
#pragma once

#include "broker/forge/packet.h"
#include "common/json.h"

#define PACK_COMMIT_MAX MIB
#define PACK_COMMITS_TOTAL_MAX (6 * MIB)
#define PACK_COMMITS_MAX 16384
#define PACK_SUBJECT_MAX 160

/* {ID: [PARENT, ...]}. `cut_short` says that more of the pack could add to it. */
json_t *pack_commits(struct bytes pack, bool sha256, bool *cut_short);

/* {ID: {subject, parents}}, of commits and of tags. A tag's parent is what it points at. Subjects are raw
 * bytes. */
json_t *pack_outline(struct bytes pack, bool sha256);

/*
 * Walks down from `new`, but not below a key of `shallow`. Returns NULL if it reaches `old`. Otherwise, the
 * list of commits at which the pack's knowledge ends: `old` is an ancestor if it is one of any of those.
 */
json_t *pack_frontier(const json_t *commits, const json_t *shallow, const char *old, const char *new);
