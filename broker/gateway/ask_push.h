/* Puts a push to a person: with its commits' subjects, and with word to the git that waits. */
#pragma once

#include "broker/gateway/exchange.h"

#define PUSH_RESULT_TYPE "application/x-git-receive-pack-result"

/* `why` is NULL for a yes. */
typedef void push_answered(struct exchange *exchange, const char *why);

/* The commands have been judged. With `outside`, those with a refusal need the yes; else all do. */
void ask_push(struct exchange *exchange, bool outside, push_answered *next);

/* Whether the request is a push whose git shows remote messages. */
bool push_shows_messages(const struct exchange *exchange);
/* If it is, begins the reply with where to answer. */
void push_say_where(struct exchange *exchange);
/* Ends such a push, in words that git shows. */
void push_break_off(struct exchange *exchange, const char *text);
