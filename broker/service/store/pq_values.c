/* The part of pq.h that needs no libpq. The rest is pq.c, or in a build without it pq_missing.c. */
#include "broker/service/store/pq.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct pq_number pq_number(int64_t number)
{
    struct pq_number written;
    (void)snprintf(written.text, sizeof(written.text), "%" PRId64, number);
    return written;
}

int pq_run(struct pq *pq, const char *sql, const char *const *parameters, struct error *error)
{
    json_auto_t *rows = pq_query(pq, sql, parameters, error);
    return rows ? 0 : -1;
}

const char *pq_text(const json_t *row, size_t column)
{
    return json_string_value(json_array_get(row, column));
}

int64_t pq_integer(const json_t *row, size_t column)
{
    const char *text = pq_text(row, column);
    return text ? strtoll(text, NULL, 10) : 0;
}
