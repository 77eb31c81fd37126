/* Questions, each of which a flag can answer. With --yes, or no terminal, the others get their usual answer.
 */
#pragma once

#include "common/options.h"

struct interview {
    const struct command_help *help;
    json_t *options; /* As options_parse gives them. Answers are added. */
};

struct question {
    const char *flag;
    const char *prompt;
    const char *expected; /* Completes "write ...". */
    bool (*accepts)(const char *answer);
};

/* The answer belongs to the options. These exit on a bad flag, and if the terminal's input ends. */
const char *question_ask(const struct interview *interview, const struct question *question,
                         const char *usual);
bool question_confirm(const struct interview *interview, const char *flag, const char *prompt, bool usual);

/* Takes the first whole line out of `input`, without the blanks around it. NULL if there is none yet. */
char *question_take_line(struct buf *input);

#define OPTION_YES                                                                                           \
    {                                                                                                        \
        "yes", NULL, "ask nothing: take the usual answer wherever no flag gives one"                         \
    }
