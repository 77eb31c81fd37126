/* octo-sts's files: a trust policy, and an organisation's list of issuers. They are read into their own
 * shape. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* `file` names it in errors. Only an organisation's policy may have "repositories". */
json_t *trust_policy_parse(const char *file, const char *text, bool of_organisation, struct error *error);
/* Fails, with the part that does not match. `domain` is the audience where the policy names none. */
int trust_policy_match(const json_t *policy, const json_t *claims, const char *domain, struct error *error);

json_t *issuer_list_parse(const char *file, const char *text, struct error *error);
bool issuer_list_has(const json_t *list, const char *issuer);
