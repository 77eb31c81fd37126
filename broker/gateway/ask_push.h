/* Puts a push to a person: with its commits' subjects, and with word to the git that waits. */
#pragma once

#include "broker/gateway/exchange.h"

#define PUSH_RESULT_TYPE "application/x-git-receive-pack-result"

/* `why` is NULL for a yes. */
typedef void push_answered(struct exchange *exchange, const char *why);

/* The commands have been judged. With `outside`, those with a refusal need the yes; else all do. */
void ask_push(struct exchange *exchange, bool outside, push_answered *next);

/* Ends a push whose reply has begun, in words that git shows. */
void push_break_off(struct exchange *exchange, const char *text);
