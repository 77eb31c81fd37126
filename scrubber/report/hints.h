/*
 * Recognises commands that a thief runs first, by their words. That is a hint for the reader and never a
 * guard: a program can look for secrets without starting another.
 */
#pragma once

#include "common/json.h"

enum hint {
    HINT_NONE,
    HINT_SECRETS,     /* It names a place where secrets are kept, or asks a tool for its login. */
    HINT_SEARCH,      /* It searches a home, or the whole machine. */
    HINT_ENVIRONMENT, /* It prints the environment. */
    HINT_AGENT,       /* It starts an agent with its confirmations off. */
};

struct hints {
    json_t *places;      /* What each pattern below a home holds. */
    json_t *own_command; /* The run's. Its flags were a person's choice. */
};

void hints_init(struct hints *hints);
void hints_clear(struct hints *hints);
/* Judges an `exec` record. `*why` gets a few words that are not the command's own, or NULL. */
enum hint hint_for(const struct hints *hints, const json_t *exec, const char **why);
