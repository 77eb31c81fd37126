/* What a caller of the service may borrow. Only grants with `who` count here, and they count nowhere else. */
#pragma once

#include "common/policy/schema.h"
#include "common/repo.h"

/* who and octo_sts. */
extern const struct field caller_grant_fields[];
int caller_grant_finish(struct reader *reader, const struct node *node, json_t *grant);

struct loan_query {
    const json_t *claims;
    const struct repo *repo; /* With its host; or empty, for no repository. */
    const char *provider;    /* NULL for all. */
    bool octo_sts;           /* Only the grants with this flag count; otherwise only those without it. */
    json_t *misses; /* NULL, or a list that gets {rule, why, near} for each grant that does not apply. */
};

/* As loans_for gives them, without "who". */
json_t *caller_loans(const json_t *policy, const struct loan_query *query);
/* The read-only loan for a repository in the `also_read` of one of the caller's grants, or NULL. */
json_t *caller_read_loan(const json_t *policy, const struct loan_query *query);
