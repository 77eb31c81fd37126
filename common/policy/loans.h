/*
 * What a run may borrow. A loan is a copy of the grant that applies, with "repo" and "host" set to the one
 * repository that it is for. Its "repos" and "also_read" are gone. One that the gateway delivers gets
 * "stand_in" in the run's plan: the random text that the sandbox holds in place of its secret.
 */
#pragma once

#include "common/json.h"
#include "common/repo.h"

/*
 * The loans for a list of repositories, each "HOST/OWNER/NAME". A forge lends once for each of them and for
 * each `also_read`. Any other provider lends once, for the first repository that one of its grants covers.
 * A grant with "who" is for the service's callers, and never counts here.
 */
json_t *loans_for(const json_t *policy, const json_t *repos);

/*
 * Appends a read-only twin of each forge's loan that can write and stays outside, and puts the twin's index
 * in that loan's "reader". A "wide" loan gets none: its one token cannot be narrowed.
 */
void loans_add_readers(json_t *loans);

/* Whether the loan has this permission at `level` or above. */
bool loan_permits(const json_t *loan, const char *permission, const char *level);

/* Whether it has any permission above read. */
bool loan_writes(const json_t *loan);

/* The host on which a provider lends per repository. NULL unless it is a forge. */
const char *provider_forge_host(const json_t *settings);

/* The index of the forge's loan for a repository, or -1. */
int loans_find(const json_t *policy, const json_t *loans, const struct repo *repo);

/* The host that OWNER/NAME alone stands for: that of the policy's only forge, or else github.com. */
const char *policy_default_host(const json_t *policy);

/* As repo_parse, and gives that host to a name that has none. */
int policy_parse_repo(const json_t *policy, const char *text, struct repo *repo);

/* A policy of the same providers and no grants, whose default host takes no search through them. */
json_t *lending_view(const json_t *policy);

/* After its ttl a token is no longer lent, but lives on for this many seconds, for commands in flight. */
int64_t loan_overlap(int64_t ttl);

/* A loan in a few words, for people. */
char *loan_describe(const json_t *policy, const json_t *loan);
