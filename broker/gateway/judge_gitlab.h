/* GitLab's API, where it differs from GitHub's. */
#pragma once

#include "broker/gateway/exchange.h"

bool site_is_gitlab(const json_t *site);
/* What follows a project's name in a path of the API, or NULL. */
const char *gitlab_after_name(const char *path, const char *repo);
/* As judge_rest. */
void judge_gitlab(struct exchange *exchange, const char *rest);
/* The target that asks for the merge base of two commits, whose reply has it as "id". */
char *gitlab_merge_base_target(const struct exchange *exchange, const char *one, const char *other);
/* The target that asks for the commits that `head` has and `base` lacks. */
char *gitlab_compare_target(const struct exchange *exchange, const char *base, const char *head);
