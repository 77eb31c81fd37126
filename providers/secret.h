/* Reads what a secret reference refers to. It may block: a command runs, or a keyring asks to be unlocked. */
#pragma once

#include "common/secret_ref.h"

#define SECRET_COMMAND_TIMEOUT_S 60

int secret_read(const char *reference, struct buf *secret, struct error *error);
/* The same for a token: one word, perhaps with a line end after it. */
int secret_read_token(const char *reference, struct buf *token, struct error *error);
/* Runs what follows "command:", with `input` (or -1) as its stdin, and collects its output. */
int secret_run_command(const char *command, int input, struct buf *secret, struct error *error);
