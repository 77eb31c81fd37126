/*
 * What `stint complete WORD...` prints for the shells' scripts. The last word is the one being typed. It is
 * one of:
 *
 *   WORD<tab>MEANING   a line for each candidate; the shell picks those that fit
 *   :files             the shell offers files
 *   :command N         the last N words are another command's, which the shell completes
 */
#pragma once

#include "common/options.h"

/* Right after a command or its action, it has options_parse complete the words after it, and exit. */
#define COMPLETION_REQUEST "--help=complete"

/* `words` has one word at least. */
void completion_print(const struct command_help *help, char **words);
/* Offers each part of a text such as "yes|no". */
void completion_print_choices(const char *choices);
