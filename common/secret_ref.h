/*
 * A secret reference says where a secret is: file:PATH, env:NAME, command:WORDS or keyring:NAME. Files and
 * variables are read here. The other two need the broker: see providers/secret.h.
 */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/json.h"

#define SECRET_MAX (64 * KIB)

/* The normal form of a reference, with a file's path made absolute against `folder`. NULL if it is none. */
char *secret_ref_parse(const char *text, const char *folder);
bool secret_ref_is_local(const char *reference);
int secret_read_local(const char *reference, struct buf *secret, struct error *error);

/* Splits a command at blanks, honouring '...', "..." and backslashes. No shell runs. NULL if unbalanced. */
json_t *command_split(const char *text);
/* The inverse. */
char *command_join(const json_t *words);

bool is_variable_name(const char *text);
bool is_keyring_name(const char *text);
