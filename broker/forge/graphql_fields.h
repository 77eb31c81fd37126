/* GitHub's GraphQL schema, as far as the rules know it: the mutations that pass, and the paths of fields. */
#pragma once

#include "common/util.h"

struct graphql_mutation {
    const char *name;
    const char *subject; /* The key of its input that names what it changes. */
    const char *needs;   /* Any one of these permissions; NULL if that is not known. */
    const char *what;
};

/* A place that a path of listed fields leads to. It may stand for several of the schema's types. */
struct graphql_place {
    const char *name;
    bool own;            /* What is here lies within the repository, so its id is tied to that. */
    const char *needs;   /* Any one of these permissions, to read; or NULL. */
    const char *scalars; /* The fields with no fields of their own that pass; "*" for all. */
    const char *edges;   /* FIELD:PLACE ... */
};

/* There always is one. */
const struct graphql_mutation *graphql_mutation_named(const char *name);
bool graphql_mutation_is_foreign(const char *name);
/* Those that are not follow `otherwise`. */
bool graphql_mutation_is_reversible(const char *name);

const struct graphql_place *graphql_place_named(const char *name);
/* Where a field with fields of its own leads, or NULL if it is not listed. */
const struct graphql_place *graphql_place_after(const struct graphql_place *place, const char *field);
bool graphql_scalar_is_listed(const struct graphql_place *place, const char *field);
