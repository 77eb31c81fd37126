/*
 * The one validator. A `struct type` says what a part of a file may hold, and reading a node against it gives
 * that part as JSON in its normal form. Errors read "FILE:LINE: KEY: cause; remedy" and never quote a value.
 */
#pragma once

#include "common/json.h"
#include "common/policy/document.h"

struct reader {
    const char *file;
    const char *folder;  /* Relative paths start here. */
    json_t *root;        /* What has been read so far of the top-level keys. */
    const json_t *outer; /* The policy that this file adds to, or NULL. */
    struct buf key;      /* Such as "grants[0].ttl". */
    struct error *error;
};

struct field {
    const char *name; /* NULL ends a table. */
    const struct type *type;
    bool required;
};

/* One of convert, choices, item, fields and tables is set, or else read. */
struct type {
    const char *expected; /* Completes "write ...". */

    /* A scalar. NULL if the text is not acceptable. */
    json_t *(*convert)(const char *text, const struct reader *reader);
    const char *const *choices;

    /* A list, where one item alone counts as a list of one; with `key`, a map. */
    const struct type *item;
    const struct type *key;

    /* A map with known keys, read in the order of the table. */
    const struct field *fields;
    const struct field *const *tables; /* Several, ended by NULL. */

    /* Does all the reading. Any of the above, or a list of `forms`, then tells the JSON Schema its shape. */
    json_t *(*read)(struct reader *reader, const struct node *node);
    const struct type *const *forms;
};

#define LIST_OF(of) (&(const struct type){.item = (of)})
#define TABLES(...) ((const struct field *const[]){__VA_ARGS__, NULL})
#define FORMS(...) ((const struct type *const[]){__VA_ARGS__, NULL})

json_t *schema_read(struct reader *reader, const struct node *node, const struct type *type);
/* Reads a map against several tables of fields. `tables` ends with NULL. */
json_t *schema_read_fields(struct reader *reader, const struct node *map, const struct field *const *tables);
/* The value of one key of a map, or NULL. */
const struct node *node_at(const struct node *map, const char *key);

/* Reports a fault of `node`, or of its key `name` if that is not NULL. Returns NULL. */
json_t *schema_fail(struct reader *reader, const struct node *node, const char *name, const char *format, ...)
    PRINTF(4, 5);
/* The same for functions that return -1. */
#define schema_reject(...) (schema_fail(__VA_ARGS__), -1)
/* "FILE:LINE: KEY" for the same, for messages that come later. */
json_t *schema_place(const struct reader *reader, const struct node *node, const char *name);

/* For a `convert`: a whole number from 1 to `most`, or NULL. */
json_t *count_up_to(const char *text, uint64_t most);

extern const struct type type_text, type_flag, type_duration, type_port, type_path, type_variable,
    type_secret, type_host, type_host_pattern, type_repo, type_repo_pattern, type_https_url;
