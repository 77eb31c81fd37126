/*
 * ${repo}, ${owner}, ${name}, ${user} and ${run} in a policy's text. AWS's own variables, such as
 * ${aws:username} and ${*}, stay as they are.
 */
#pragma once

#include "common/policy/schema.h"

struct template_facts {
    const char *repo; /* OWNER/NAME; empty for a run that has no repository. */
    const char *user;
    const char *run;
};

/* Whether the text has no placeholder but known ones, and apart from those only `characters` (NULL: any). */
bool template_is_valid(const char *text, const char *characters);

/*
 * A copy of a JSON value with every string and key filled in. A fact that is empty, or that could be read as
 * a wildcard, a quote or a separator, is a failure.
 */
json_t *template_fill(json_t *value, const struct template_facts *facts, struct error *error);

/* The text for people to read, with the repository filled in if there is one. */
char *template_show(const char *text, const char *repo);

/* One line of text with placeholders, not empty. */
extern const struct type type_template;
/* Maps and lists of such text, of any shape. Here a value may be empty. */
extern const struct type type_document;
