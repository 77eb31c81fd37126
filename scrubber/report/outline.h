/* What the screen, the page and the JSON all say of a story as a whole. Results are the caller's to free. */
#pragma once

#include "scrubber/report/story.h"

/* The run's own command line. */
char *outline_command(const struct story *story);
/* Labels and their texts, in order: who, where, when, how it ended, what was kept out and let in. */
json_t *outline_facts(const struct story *story);
/* How many records and findings need attention. */
int64_t outline_attention(const struct story *story);
/* A part's totals, in one line. */
char *outline_part(const struct story *story, enum part part);
/* The document that `--json` prints. */
json_t *outline_json(const struct story *story);
