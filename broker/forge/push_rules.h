/* Which changes to which refs a loan allows. docs/rules.md says the same for people. */
#pragma once

#include "common/json.h"

/* Whether the loan lets a ref be created or moved forward. `head` is the default branch, or "" if none. */
bool push_ref_is_open(const json_t *loan, const char *head, const char *ref);

/*
 * Sets a command's "change" and "rule", and its "refusal" if it may not pass. Its "fast_forward" says whether
 * that was proved. `last` is the id that the workspace last pushed, if the ref is its own. `otherwise` is
 * from otherwise_words.
 */
void push_judge(const json_t *loan, const char *head, const char *last, const char *otherwise,
                json_t *command);
