/* What a caller is told of its credentials and loans. Nothing else of the policy goes into a reply. */
#pragma once

#include "broker/service/request.h"

/* For a request with a decision. */
void reply_with_token(struct request *request, const struct store_answer *answer);
/* Takes over `loans`. */
void reply_with_loans(struct request *request, json_t *loans);
