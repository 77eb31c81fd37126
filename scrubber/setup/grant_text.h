/* A provider and its grant as text, for a policy that is new or that a person has written. */
#pragma once

#include "common/error.h"
#include "common/json.h"

struct lending_text {
    const char *name;
    const char *remark; /* One line, for a comment. */
    json_t *settings;
    const char *repos;
    json_t *permissions;
};

/* What pushing branches and working on pull requests takes, or with `write` off, reading them. */
json_t *usual_permissions(bool write);
/* A value on one line, with quotes only where YAML needs them. */
void yaml_add(struct buf *text, const json_t *value);

/*
 * Adds both to a policy's text, the grant in front of the others. Every other line stays as it is. It fails
 * unless the result loads. `outer` is as for policy_parse.
 */
int lending_insert(struct buf *policy, const char *file, const struct lending_text *lending,
                   const json_t *outer, struct error *error);
/* The same two as sections of their own, for a person to merge. */
void lending_add(struct buf *text, const struct lending_text *lending);
/* Puts a new policy in place, unless there is a file already. */
int policy_create(const char *path, const struct buf *text, struct error *error);

#define POLICY_HEAD                                                                                          \
    "# What commands under `stint run` may borrow and reach. `stint doctor` checks this file, and\n"         \
    "# `stint explain` shows what it allows in a checkout.\n"                                                \
    "version: 1\n"
