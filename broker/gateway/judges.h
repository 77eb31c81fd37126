/* The parts of the judges that exchange.h starts. Each ends the exchange as that describes. */
#pragma once

#include "broker/gateway/exchange.h"

/* For these, the exchange's loan is that of the repository in the path. `rest` follows its name there. */
void judge_push_start(struct exchange *exchange);
void judge_push(struct exchange *exchange);
void judge_lfs(struct exchange *exchange, const char *rest);
void judge_rest(struct exchange *exchange, const char *rest);

void judge_graphql(struct exchange *exchange);

/* Passes a read of what GitHub says about itself, at `path` below the API's base. False if it is none. */
bool pass_forge_facts(struct exchange *exchange, const char *path);
/* A `review`. GitHub links to the next page by the repository's number, which the rules would not know. */
void name_repository_in_links(struct exchange *exchange, struct http_head *reply);

/* Passes a transfer that the forge named in an LFS reply for a repository of the run. False if it is none. */
bool pass_lfs_transfer(struct exchange *exchange);

/* Whether the exchange's loan may write contents. If not, this has refused the request. */
bool require_contents_write(struct exchange *exchange);
/* Whether the loan's token enters the sandbox, so that no rule of the gateway could bind it. */
bool loan_is_unruled(const json_t *loan);
