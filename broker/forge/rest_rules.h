/* GitHub's REST calls on one repository, by what can be undone. */
#pragma once

#include "common/json.h"

struct rest_rule {
    const char *methods;
    const char *path;  /* Below /repos/OWNER/NAME. */
    const char *needs; /* Any one of these permissions; NULL where the call follows `otherwise`. */
    const char *what;
};

/* The first row that fits. There always is one. */
const struct rest_rule *rest_rule_for(const char *method, const char *path);
/* The same among the writes that follow `otherwise`. There, `needs` is NULL where it is not known. */
const struct rest_rule *rest_irreversible_for(const char *method, const char *path);
/* The same in another forge's table. */
const struct rest_rule *rest_rule_among(const struct rest_rule *table, size_t count, const char *method,
                                        const char *path);

/* Whether a personal token's write may have this key in its body. */
bool rest_field_is_listed(const char *name);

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
