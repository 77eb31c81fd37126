/* The refs that a workspace created and alone has pushed to, each with the id that it last pushed. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* `state` is the workspace's folder in the state folder. `loan` names the repository. */

/* {REF: ID} for those of `refs` that the workspace owns. */
json_t *branches_owned(const char *state, const json_t *loan, json_t *refs, struct error *error);
/* Takes note of [{ref, old, new}] that the forge has accepted. An id of zeros stands for none. */
int branches_pushed(const char *state, const json_t *loan, json_t *updates, struct error *error);
