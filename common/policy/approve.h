/* The policy's `approve` section. Each function takes that section, which may be NULL. */
#pragma once

#include "common/policy/schema.h"

#define NOTIFY_PROGRAM "stint-notify"

/* Its "command" is read as a command: reference. */
extern const struct type type_approve;

/* In seconds. */
int64_t approve_timeout(const json_t *approve);
/* `kind` is "mint", "push" or "api-write". */
bool approve_confirms(const json_t *approve, const char *kind);
/* Whether one of `tools` lists a call: as TOOL, or as TOOL(TEXT), where * stands for any text. */
bool approve_lists_tool(const json_t *approve, const char *tool, const char *text);

/* These two also go by the environment. Whether this is CI, with no command that could reach a person. */
bool approve_is_unattended(const json_t *approve);
/* Whether notifications are on, and there is a session bus to show them. */
bool approve_notifies(const json_t *approve);
