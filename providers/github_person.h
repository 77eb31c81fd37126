/* Caps an App's token by what one person may do in its repository. */
#pragma once

#include "providers/provider.h"

/*
 * Asks GitHub, with the new token itself, for the role of the loan's "person", and adds it to the
 * credential's details as "role": none, read, write or admin. Fails if the loan permits more than that role.
 */
int github_person_check(const struct provider *provider, const json_t *loan, struct credential *credential,
                        struct error *error);
/* What is left of the permissions for a person with this role; perhaps none. */
json_t *github_person_cap(json_t *permissions, const char *role);
