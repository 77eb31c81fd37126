/* Sorts records onto a story's shelves. */
#pragma once

#include "scrubber/report/story.h"

/* A record of the run, which takes `bytes` in the log. */
void gather_record(struct story *story, json_t *record, size_t bytes);
/* A record of another run or of none, which counts only if it changed what this run could do. */
void gather_foreign(struct story *story, json_t *record);
/* Something that no one record tells. */
void gather_finding(struct story *story, enum part part, const char *format, ...) PRINTF(3, 4);
/* After the last record: what is missing from them. */
void gather_finish(struct story *story);
