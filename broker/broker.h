/* What the parts of a run's broker share. */
#pragma once

#include "broker/approval/queue.h"
#include "broker/lender.h"

struct broker {
    struct event_base *base;
    json_t *brief; /* See common/brief.h. */
    struct ledger ledger;
    struct lender *lender;
    struct approvals *approvals;
    bool revoked; /* By `stint revoke`. */
};

/* The commands of stint-broker. Each returns its exit status. */
int command_serve_run(char **argv);
int command_key(char **argv);
int command_check(char **argv);
