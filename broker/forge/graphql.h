/* Reading a GraphQL request: its tokens, its document, and the fields that an operation selects. */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define GRAPHQL_TOKENS_MAX 32768
#define GRAPHQL_DEPTH_MAX 48
#define GRAPHQL_FIELDS_MAX 16384 /* In all operations, with their fragments spread out. */

/*
 * The tokens, each in its one spelling: a string as JSON writes it. Joined by blanks they are the document
 * that is sent on, so no comment or odd string can mean something else to the server.
 */
json_t *graphql_lex(const char *text, struct error *error);

/*
 * {operations: [{kind, name?, defaults: {VARIABLE: VALUE}, selections}], fragments: {NAME: selections}}
 *
 * A selection is {key, name, arguments, selections?}, {spread: NAME} or {selections}. A value is JSON, where
 * {"$": NAME} stands for a variable. Directives and type conditions are dropped: what they could skip is
 * judged.
 */
json_t *graphql_parse(json_t *tokens, struct error *error);

/*
 * An operation's fields as a reply has them: {KEY: {name, arguments, fields?, mixed?}}, with fragments spread
 * and variables filled in. "mixed" marks a key that stands for different fields. `budget` counts down.
 */
json_t *graphql_select(const json_t *document, const json_t *operation, json_t *variables, size_t *budget,
                       struct error *error);
