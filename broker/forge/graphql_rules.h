/*
 * Judges a GraphQL request to GitHub. Every operation in it is judged, whichever is to run.
 *
 * `nodes` is {ID: {loan, place, number?}}: the ids that replies have shown to lie within a repository of the
 * run. They say whose token a request needs; and a "wide" loan's token may name no others.
 */
#pragma once

#include "common/error.h"
#include "common/json.h"

#define GRAPHQL_NODES_MAX 16384 /* Beyond that, the oldest are forgotten. */

struct graphql_verdict {
    const char *rule;
    struct error why; /* Of a refusal, or of `outside`. */
    json_t *loan;     /* Not owned. */
    bool writes;
    json_t *body;   /* What to send on. */
    json_t *fields; /* For graphql_learn. */
    json_t *names;  /* Of the top fields, for the record. */

    /* For whoever is asked about a write. */
    bool outside; /* It passes only with a yes. */
    const char *what, *needs;
    json_t *call;      /* Each mutation and its target, as one text. */
    json_t *arguments; /* Of each. */
};

/* `loans` are the run's on this forge, and not none. `verdict` starts zeroed. -1 for a refusal. */
int graphql_judge(const json_t *request, json_t *loans, const json_t *nodes, struct graphql_verdict *verdict);
void graphql_verdict_clear(struct graphql_verdict *verdict);

/* Ties the ids in a reply's data. */
void graphql_learn(json_t *nodes, json_t *fields, const json_t *data);
