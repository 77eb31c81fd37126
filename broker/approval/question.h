/*
 * What a person is asked. A question is a JSON object:
 *
 *   facts       the start of its record, with what, target and rule; see docs/approvals.md
 *   title       one line, with no free text from a sandbox
 *   lines       the rest of the prompt
 *   scope       any value. An answer that lasts covers the questions that have an equal one
 *   covers      that scope, in words
 *   exact       any value. With the scope, it says which questions are the very same request
 *   repeatable  true if one yes serves all who wait for it, and not just one of them
 */
#pragma once

#include "common/redact.h"

/* The most of a body, or of the agent's text, that a prompt shows. */
#define QUESTION_TEXT_MAX (4 * KIB)
#define QUESTION_TARGET_MAX 512

/* `target` comes from question_text, and is taken over. */
json_t *question_new(const char *what, const char *rule, json_t *target, const char *title);
/* Takes over `scope`, and `exact`, which may be NULL. */
void question_bind(json_t *question, const char *covers, json_t *scope, json_t *exact);
/* Takes over `facts`. */
void question_add_facts(json_t *question, json_t *facts);
void question_add_line(json_t *question, const char *format, ...) PRINTF(2, 3);
/* Adds free text from a sandbox, with a mark before each line. Lines are too short for a terminal to wrap. */
void question_quote(json_t *question, struct redactor *redactor, const char *text);
/* Adds a line for each thing that question_text leaves out of this text. */
void question_admit_gaps(json_t *question, struct redactor *redactor, const char *text, size_t max);

/* Up to `max` bytes of a sandbox's text, printable and redacted. */
json_t *question_text(struct redactor *redactor, const char *text, size_t max);
