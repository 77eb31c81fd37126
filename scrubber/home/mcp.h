/* An agent's MCP servers: their definitions come in without their secrets, and those that will fail are
 * named. */
#pragma once

#include "scrubber/plan/plan.h"

/* `servers` maps names to definitions. In the copy, a variable's value is a reference to that variable. */
json_t *mcp_clean(json_t *servers);
/* Says what each server lacks inside, and how to give it that. */
void mcp_review(struct plan *plan, json_t *servers);

/* Adds one setting of a TOML file, "SERVER.KEY" or "SERVER.env.NAME", to `servers`. Returns whether to keep
 * it. */
bool mcp_add_toml(json_t *servers, const char *name, const char *value);
