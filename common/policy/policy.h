/*
 * The policy: the site's file and the user's, checked and merged into one JSON object. It has the files' own
 * shape with every value in normal form, and also:
 *
 *   files     the paths that were read
 *   ceilings  each `ceiling` section, with "file"
 *   audit     always, with "path"
 *   site      if the site has a file: its own "network"
 */
#pragma once

#include "common/policy/schema.h"

#define POLICY_SITE_FILE "/etc/stint/policy.yaml"
#define POLICY_FILE_MAX (8 * MIB)

/* `config` is the value of --config, or NULL. With no file anywhere, the policy grants nothing. */
json_t *policy_load(const char *config, struct error *error);
/* Where the user's policy is looked for when nothing names it. */
char *policy_default_path(void);

/* Checks one file's content against `type`. `outer` is the policy that it will be added to, or NULL. */
json_t *policy_parse(const char *file, const struct buf *content, const struct type *type,
                     const json_t *outer, struct error *error);
/* Adds a parsed file: its lists go in front, its maps are merged, and its single values win. */
void policy_add(json_t *policy, json_t *layer, const char *file);

const char *policy_log_path(const json_t *policy);
/* policy[section][key], or NULL. */
json_t *policy_get(const json_t *policy, const char *section, const char *key);
