/* GitLab's REST calls on one project, by what can be undone. Paths are below /projects/PATH. */
#pragma once

#include "broker/forge/rest_rules.h"

/* As rest_rule_for and rest_irreversible_for. */
const struct rest_rule *gitlab_rule_for(const char *method, const char *path);
const struct rest_rule *gitlab_irreversible_for(const char *method, const char *path);

/* Whether a write passes unasked with this key in its body. */
bool gitlab_field_is_listed(const char *name);
