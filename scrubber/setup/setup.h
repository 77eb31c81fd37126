/* The forms of `stint init`. Each takes its own name as argv[0], and returns the exit status. */
#pragma once

#include "common/options.h"

int init_policy(char **argv);
int init_github(char **argv);
int init_shell(char **argv);
int init_git(char **argv);

#define OPTION_UNDO                                                                                          \
    {                                                                                                        \
        "undo", NULL, "take out what this command has added"                                                 \
    }
