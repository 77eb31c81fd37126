/* The instructions by which a git pack makes one object of another. */
#pragma once

#include "common/util.h"

/* The length of what the delta makes. SIZE_MAX if it is not for a base of this length. */
size_t git_delta_length(const char *delta, size_t delta_len, size_t base_len);
/* Fills `made`, which has room for that length. -1 if the delta is not sound. */
int git_delta_apply(const char *delta, size_t delta_len, const char *base, size_t base_len, char *made);
