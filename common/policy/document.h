/* A YAML file as a tree that remembers lines. Tags, anchors, aliases and second documents are refused. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

enum node_kind {
    NODE_EMPTY, /* Nothing, "~" or "null". */
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP, /* Its children are a key, its value, the next key, and so on. */
};

struct node {
    enum node_kind kind;
    size_t line;
    char *text; /* Of a scalar. */
    bool quoted;
    struct node *first;
    struct node *next;
};

struct node *document_parse(const char *file, const struct buf *content, struct error *error);
/* Whether the text starts with a typographer's quote. */
bool has_curly_quote(const char *text);
void document_free(struct node **root);
