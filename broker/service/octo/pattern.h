/*
 * Patterns in the dialect of Go's regexp, matched against a whole text by PCRE2 in a bounded number of steps.
 * What the two dialects read differently is rewritten, and what Go would refuse is refused.
 */
#pragma once

#include "common/error.h"

#define PATTERN_MAX 2048
#define PATTERN_TEXT_MAX 2048

/* Fails, with the cause, for a pattern that is not valid. */
int pattern_check(const char *pattern, struct error *error);
/* False too if the pattern is not valid, the text is too long, or the steps run out. */
bool pattern_matches(const char *pattern, const char *text);
