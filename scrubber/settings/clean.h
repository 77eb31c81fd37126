/* Copies of settings files without their logins. Results are the caller's to free. */
#pragma once

#include "common/json.h"

#define SETTINGS_MAX (4 * MIB)

/* Whether a setting's name suggests that its value is a secret. */
bool name_suggests_secret(const char *name);
/* Whether a value only names a variable, as "${TOKEN}" and "Bearer $TOKEN" do. */
bool value_is_reference(const char *value);
#define WORD_SEPARATORS " \t\r\n\"'\\,;[]()?&"
/* The first secret that the text passes, as in "--api-key abc", "TOKEN=abc" or "X-Key: abc"; or NULL. */
const char *text_passed_secret(const char *text);
/* Whether the text looks like a secret, or passes one to a program, as "--api-key abc" does. */
bool text_reveals_secret(const char *text);

/* Gets each setting as "SECTION.KEY" (or "KEY"), without quotes, and its value as written. */
typedef bool setting_filter(const char *name, const char *value, void *data);

/*
 * For files of "KEY = VALUE" lines under "[SECTION]" lines: INI, TOML, properties and flat YAML. Keeps what
 * `keep` accepts, less the logins in URLs and any value that looks like a secret. Comments go, since old
 * secrets linger in them.
 */
char *clean_lines(const char *text, setting_filter *keep, void *data);
/* Keeps the settings whose names match one of the patterns. */
char *clean_lines_keeping(const char *text, const char *const *patterns);
/* For files with no list of harmless keys: drops those that suggest a secret. Comments that show none stay.
 */
char *clean_ini(const char *text);

/*
 * A deep copy without members whose names suggest a secret, strings that look like one, and the values of
 * "env" and "headers" maps, unless those are references or harmless variables.
 */
json_t *clean_json(const json_t *value);
/* Parses JSON that may hold comments and trailing commas, as editors' settings do. NULL if it is not valid.
 */
json_t *settings_parse_json(const char *text);
