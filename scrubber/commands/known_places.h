/* Where credentials are usually kept. Only `stint scan` reads these lists: the sandbox does not depend on
 * them. */
#pragma once

#include <stdbool.h>

struct known_place {
    const char
        *pattern; /* For glob(3), with braces. "$R" is the session's runtime folder. NULL ends the table. */
    const char *what;
    bool by_content; /* It counts only if it seems to hold a login. */
};

extern const struct known_place known_places[];
/* Patterns of names that do not sound like secrets. */
extern const char *const known_secret_variables[];
extern const char *const known_pointer_variables[];
