/* A request's target in its one normal form, which is both what is judged and what is sent on. */
#pragma once

#include "common/error.h"

#define URL_MAX (16 * KIB)

struct url {
    char *path;  /* Unreserved characters are decoded, and no two slashes follow each other. */
    char *query; /* As it came, with its "?"; or "". */
};

/* Refuses what servers read in different ways: dot segments in any encoding, backslashes and bad escapes. */
int url_parse(const char *target, struct url *url, struct error *error);
void url_clear(struct url *url);

/* The first of these lower-case names that the query has as a parameter, in any spelling; or NULL. */
const char *url_query_has(const struct url *url, const char *const *names);
/* What follows `prefix` in the path, ignoring case, if a slash or the end comes next. Else NULL. */
const char *url_path_after(const char *path, const char *prefix);
