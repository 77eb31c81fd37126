/* The service's PostgreSQL database: its schema, and the end of its log. These calls block. */
#pragma once

#include "broker/service/store/pq.h"
#include "common/audit.h"

/* Connects, and brings the schema up to this release's. */
int database_open(struct pq *pq, const char *url, struct error *error);
/* Connects to the policy's database, and changes nothing in it. */
int database_visit(struct pq *pq, const json_t *policy, struct error *error);

/* The one row whose lock puts all transactions in order. */
struct head {
    int64_t version; /* Of the tables: it rises with each transaction that changes them. */
    struct audit_chain chain;
    int64_t now_ms;
};

/* Begins a transaction, and takes that lock. */
int database_lock(struct pq *pq, struct head *head, struct error *error);
/* Stamps records, as audit_append_batch takes them, and adds them to the log. `lines` gets them too. */
int database_append(struct pq *pq, struct head *head, const char *run, json_t *records, struct buf *lines,
                    struct error *error);
/* The next lines of the log after record `seq`: rows of its number and its line. None at the end. */
json_t *database_lines_after(struct pq *pq, int64_t seq, struct error *error);
