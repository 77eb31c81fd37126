/* Conveniences over jansson. Once json_setup has run, no constructor fails and freed values are erased. */
#pragma once

#include "common/buf.h"

#include <jansson.h>

#define JSON_EACH(item, array)                                                                               \
    for (json_t *item##_list = (array), *(item) = NULL; item##_list; item##_list = NULL)                     \
        for (size_t item##_index = 0; ((item) = json_array_get(item##_list, item##_index)); item##_index++)

void json_setup(void);

/* Members of an object, which may be NULL. What is missing or of another type gives NULL, 0 or false. */
const char *json_text_at(const json_t *object, const char *key);
const char *json_text_or(const json_t *object, const char *key, const char *otherwise);
int64_t json_number_at(const json_t *object, const char *key);
bool json_flag_at(const json_t *object, const char *key);
/* The array or object at `key`, added if it is missing. */
json_t *json_list_made(json_t *object, const char *key);
json_t *json_object_made(json_t *object, const char *key);

/* Adds to the number at `key`, and returns the sum. */
int64_t json_number_add(json_t *object, const char *key, int64_t more);
/* Removes the members that were added first, until `most` are left. */
void json_keep_newest(json_t *object, size_t most);

/* A string from any bytes, through text_printable. */
json_t *json_printable(const char *text);
/* A string that keeps its bytes, for paths and variables. Only valid UTF-8 can be serialised. */
json_t *json_bytes(const char *text);
bool json_list_has(const json_t *list, const char *text);
/* Appends json_bytes(text), unless the list has it. */
void json_list_add(json_t *list, const char *text);

/* A list of strings as an array that ends with NULL. The array is the caller's to free, and its strings are
 * not. */
const char **json_list_texts(const json_t *list);

/* Appends the value as one line, with its newline. */
int json_add_line(struct buf *buf, const json_t *value);
/* For an object that is written without being built: a string, and a further member with its comma. */
int json_add_text(struct buf *buf, const char *text);
int json_add_member(struct buf *buf, const char *key, const json_t *value);
/* Parses an object, refusing repeated keys. NULL for anything else. */
json_t *json_parse_object(const char *text, size_t len);
/* The object that a descriptor gives up to its end, or NULL. */
json_t *json_read_fd(int fd, size_t max);
/* The object in a file, reached through no link. NULL with errno, which is EBADMSG for bad content. */
json_t *json_read_file(int dir, const char *name, size_t max);
/* Replaces a private file. -1 with errno. */
int json_write_file(int dir, const char *name, const json_t *value);
/* The value as a file in memory, for another program to read. -1 with errno. */
int json_memory_file(const char *name, const json_t *value, size_t max);
