/* Stands in for pq.c in a build without libpq. */
#include "broker/service/store/pq.h"

#define MISSING                                                                                              \
    "this stint was built without PostgreSQL; build it with -Dpostgresql=enabled, or remove "                \
    "service.database"

int pq_connect(struct pq *pq, UNUSED const char *url, struct error *error)
{
    pq->hopeless = true;
    return fail(error, MISSING);
}

void pq_close(UNUSED struct pq *pq)
{
}

json_t *pq_query(UNUSED struct pq *pq, UNUSED const char *sql, UNUSED const char *const *parameters,
                 struct error *error)
{
    error_set(error, MISSING);
    return NULL;
}
