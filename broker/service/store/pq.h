/* A connection to PostgreSQL. libpq is loaded on first use. These calls block, but never for long. */
#pragma once

#include "common/error.h"
#include "common/json.h"

struct pq {
    struct pg_conn *connection; /* NULL while there is none. */
    bool hopeless; /* With a failure: it lies in the settings or the schema, and will not pass. */
};

#define PQ_PARAMETERS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct pq_number {
    char text[24];
};

struct pq_number pq_number(int64_t number);

/* The URL is a secret, which no error quotes. */
int pq_connect(struct pq *pq, const char *url, struct error *error);
/* The server rolls back whatever was not committed. */
void pq_close(struct pq *pq);
#define AUTO_PQ CLEANUP(pq_close)

/*
 * Runs one statement, or with NULL `parameters` several, and returns the last one's rows: lists of strings
 * and nulls. A failure closes the connection.
 */
json_t *pq_query(struct pq *pq, const char *sql, const char *const *parameters, struct error *error);
/* The same, where the rows do not matter. */
int pq_run(struct pq *pq, const char *sql, const char *const *parameters, struct error *error);
/* A column of a row. What is null or missing gives NULL, or 0. */
const char *pq_text(const json_t *row, size_t column);
int64_t pq_integer(const json_t *row, size_t column);
