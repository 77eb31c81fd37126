/* GitHub's REST calls on one repository, by what can be undone. */
#pragma once

#include "common/json.h"

/* For the rows of tables. */
#define READ "GET HEAD"
#define WRITE "POST PUT PATCH DELETE"
#define OTHERWISE NULL

struct rest_rule {
    const char *methods;
    const char *path;  /* Below /repos/OWNER/NAME. */
    const char *needs; /* Any one of these permissions; NULL where the call follows `otherwise`. */
    const char *what;
};

/* The first row that fits. There always is one. */
const struct rest_rule *rest_rule_for(const char *method, const char *path);
/* The same among the writes that follow `otherwise`. There, `needs` is NULL where it is not known. */
const struct rest_rule *rest_irreversible_for(const char *method, const char *path);
/* A permission that a personal token's grant needs as well for such a write, or NULL. */
const char *rest_second_need(const char *method, const char *path);
/* What the call would do outside the repository that its path names, or NULL. */
const char *rest_foreign_deed(const char *method, const char *path);
/* The first row that fits in any forge's table. */
const struct rest_rule *rest_rule_among(const struct rest_rule *table, size_t count, const char *method,
                                        const char *path);

/* Whether a personal token's write may have this key in its body. */
bool rest_field_is_listed(const char *name);
