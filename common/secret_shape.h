/*
 * Recognises secrets by their looks. That is never a boundary, since many secrets look like nothing: it is a
 * second check on text that a list of harmless things has let through.
 */
#pragma once

#include "common/util.h"

/* Whether there is a known kind of token, a private key, or a login inside a URL anywhere in the text. */
bool text_holds_secret(const char *text);
/* A copy in which every URL has lost its USER:PASSWORD@. ssh:// URLs keep a user that has no password. */
char *text_without_logins(const char *text);
/* A copy without those logins, and with XXX for the secret part of each token or key. The rest stays whole.
 */
char *text_redacted(const char *text);
/* Sets marks[i] for each byte of a login, and of the secret part of a token or key. */
void text_mark_secrets(const char *text, bool *marks);
/* Whether it has a long run that mixes digits and letters, as keys of no known kind do, and hashes too. */
bool text_looks_random(const char *text);
