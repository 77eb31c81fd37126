/* Strings: comparing, checking, and making untrusted ones safe to show. Nothing here depends on a locale. */
#pragma once

#include "common/util.h"

#define TEXT_DIGITS "0123456789"
#define TEXT_HEX TEXT_DIGITS "abcdef"
#define TEXT_LOWER "abcdefghijklmnopqrstuvwxyz"
#define TEXT_ALNUM TEXT_LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ" TEXT_DIGITS

/* Runs over a list of strings that ends with NULL. */
#define STRV_EACH(item, list)                                                                                \
    for (const char *const *item##_at = (list), *(item); ((item) = *item##_at); item##_at++)

/* False if either is NULL. */
bool text_equal(const char *a, const char *b);
/* What follows the prefix, or NULL. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_in(const char *text, const char *const *list);
/* Whether one of the fnmatch(3) patterns matches. */
bool text_matches_any(const char *text, const char *const *patterns);
/* Whether the text is not empty and has only these characters. */
bool text_made_of(const char *text, const char *characters);
/* Whether there is a byte below 0x20, or 0x7f. */
bool text_has_control(const char *text, size_t len);
void text_lower(char *text);
/* Copies `len` bytes and adds a NUL. -1 if they do not fit or hold a NUL. */
int text_copy(char *to, size_t size, const char *from, size_t len);
/* Plain decimal digits, up to `max`. */
int text_to_number(const char *text, uint64_t max, uint64_t *number);
/* `hex` takes 2 * len + 1 bytes. */
void text_hex(const void *bytes, size_t len, char *hex);
/* The byte that a text's first two characters give in hex, of either case; or -1. */
int text_hex_byte(const char *text);
/* The start of the UTF-8 character that holds text[at], for a cut that splits none. */
size_t text_character_start(const char *text, size_t at);
/* "" or "s". */
const char *text_plural(size_t count);
/* The number of single-character edits between two short words, for suggestions. */
size_t text_distance(const char *a, const char *b);

/*
 * A copy that is valid UTF-8 and cannot steer a terminal: control characters, direction overrides and
 * stray bytes become \xNN.
 */
char *text_printable(const char *text, size_t len);

/* As one word for sh, and for fish. */
char *shell_quoted(const char *text);
