/*
 * git's config files, read as data: git itself would run programs that they name. A config is a JSON list of
 * {section, subsection?, name, value?} in file order, with section and name in lower case. A key with no
 * "=" has no value. Includes are entries like any other, and are not followed.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define GIT_CONFIG_MAX (4 * MIB)
#define GIT_CONFIG_ENTRIES_MAX 100000
#define GIT_INCLUDE_DEPTH_MAX 10
#define GIT_INCLUDES_MAX 100

/* The error names the line. */
json_t *git_config_parse(const char *text, size_t len, struct error *error);
/* The same, and appends {from, to} to `spans` for each entry: where it starts and ends in the text. */
json_t *git_config_parse_spans(const char *text, size_t len, json_t *spans, struct error *error);
/* Reads a file through no link. One that is absent is empty. errno is EFBIG if it is over a limit. */
json_t *git_config_read(int dir, const char *path, struct error *error);

/* `subsection` may be NULL, for none. */
bool git_entry_is(const json_t *entry, const char *section, const char *subsection, const char *name);
/* The last value of a key, or NULL. A key with no value gives "true". */
const char *git_config_get(const json_t *config, const char *section, const char *subsection,
                           const char *name);
bool git_value_is_true(const char *value);
void git_config_add(json_t *config, const char *section, const char *subsection, const char *name,
                    const char *value);
/* Appends the config as a file's text. */
int git_config_write(const json_t *config, struct buf *text);
