/* Command-line options, from a table that also makes the help text. */
#pragma once

#include "common/json.h"

struct option_spec {
    const char *name;     /* Without its dashes. NULL ends the table. */
    const char *argument; /* Such as "PATH"; NULL for a switch. */
    const char *help;
};

struct command_help {
    const char *usage; /* What follows "stint ". */
    const char *about;
    const struct option_spec *options;
    const struct option_spec *more_options;
    bool stop_at_word; /* What follows the first word belongs to another program. */
    int misuse_status;
};

/*
 * Parses argv[1] onward. Returns an object with a list of values (true for a switch) for each option that
 * was given. Moves the remaining words to the start of argv, ended by NULL. Exits for --help and on misuse.
 */
json_t *options_parse(const struct command_help *help, char **argv);
/* If a shell is asking for completions, answers and exits. options_parse starts with this. */
void options_complete(const struct command_help *help, char **argv);
/* The last value given for an option, or NULL. */
const char *option_value(const json_t *options, const char *name);
/* The option after `spec`, or the first if that is NULL. */
const struct option_spec *options_next(const struct command_help *help, const struct option_spec *spec);
/* The option that a word such as "--json" names, or NULL. */
const struct option_spec *options_find(const struct command_help *help, const char *word);
/* For suggestions: `candidate` if it is close to `typed`, and closer than `best`; else `best`, which may be
 * NULL. */
const char *options_nearer(const char *typed, const char *best, const char *candidate);
_Noreturn void options_misuse(const struct command_help *help, const char *format, ...) PRINTF(2, 3);

#define OPTION_CONFIG                                                                                        \
    {                                                                                                        \
        "config", "FILE", "the policy; by default STINT_CONFIG, or ~/.config/stint/config.yaml"              \
    }
#define OPTION_JSON                                                                                          \
    {                                                                                                        \
        "json", NULL, "print JSON"                                                                           \
    }
