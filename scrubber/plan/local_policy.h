/* The workspace's own policy file. A sandbox can write it, so only what narrows a run is taken on its word.
 */
#pragma once

#include "common/digest.h"
#include "scrubber/plan/workspace.h"

#define LOCAL_POLICY_FILE ".stint.yaml"

struct local_policy {
    json_t *layer; /* NULL if there is no such file. */
    struct digest digest;
};

int local_policy_read(const struct workspace *workspace, struct local_policy *local, struct error *error);
/* Accepts this content whole, and forgets what earlier contents narrowed. */
void local_policy_trust(struct workspace *workspace, const struct local_policy *local);
void local_policy_clear(struct local_policy *local);
