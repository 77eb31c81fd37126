/* What the rules for pushes, REST and GraphQL all ask of a loan. */
#pragma once

#include "common/json.h"

#define EITHER "issues pull_requests" /* To GitHub, a pull request is an issue too. */

/*
 * Whether a pull request into the loan `base` comes from a repository whose contents the run may read. `head`
 * is BRANCH or OWNER:BRANCH, `head_repo` is OWNER/NAME, and either may be NULL.
 */
bool head_is_within(json_t *loans, const json_t *base, const json_t *head, const json_t *head_repo);
#define FOREIGN_HEAD                                                                                         \
    "a personal token opens no pull request from a fork outside this run, since that would show its "        \
    "contents. The user can add the fork with `--repo OWNER/NAME`. If it has a name of its own, give that "  \
    "as head_repo to `gh api repos/OWNER/NAME/pulls`"

/* Whether the loan has one of the permissions in a blank-separated list, at `level`. */
bool loan_has_any(const json_t *loan, const char *needs, const char *level);
/*
 * A yes does not widen a grant. This says why a write that `needs` these is not worth asking about, or gives
 * NULL. Where that is not known, only a token that the forge itself holds to the grant will do.
 */
char *otherwise_lack(const json_t *loan, const char *needs);

/* Whether the grant has a person asked about what lies outside the rules. */
bool loan_asks(const json_t *loan);
/* What a refusal says of the grant's `otherwise`. `why` is the reason that asking did not help, or NULL. */
char *otherwise_words(const json_t *loan, const char *why);
