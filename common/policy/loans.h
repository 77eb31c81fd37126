/*
 * What a run may borrow. A loan is a copy of the grant that applies, with "repo" and "host" set to the one
 * repository that it is for. Its "repos" and "also_read" are gone.
 */
#pragma once

#include "common/json.h"
#include "common/repo.h"

/*
 * The loans for a list of repositories, each "HOST/OWNER/NAME". A forge lends once for each of them and for
 * each `also_read`. Any other provider lends once, for the first repository that one of its grants covers.
 */
json_t *loans_for(const json_t *policy, const json_t *repos);

/* The index of the forge's loan for a repository, or -1. */
int loans_find(const json_t *policy, const json_t *loans, const struct repo *repo);

/* The host that OWNER/NAME alone stands for: that of the policy's only forge, or else github.com. */
const char *policy_default_host(const json_t *policy);

/* After its ttl a token is no longer lent, but lives on for this many seconds, for commands in flight. */
int64_t loan_overlap(int64_t ttl);

/* A loan in a few words, for people. */
char *loan_describe(const json_t *policy, const json_t *loan);
