/* All that the service reads from files, at its start and at each reload. It is put in force whole, or not.
 */
#pragma once

#include "broker/service/service.h"

/* A zeroed one can be cleared. */
struct setup {
    json_t *policy;
    struct verifier *verifier;
    struct ssl_ctx_st *tls;
    struct store_setup *store;
};

/* `config` is the value of --config, or NULL. It may block, and may run on any thread. */
int setup_read(struct setup *setup, const char *config, struct error *error);
/* Puts it in force, opening the store the first time. It is left holding what it replaced. */
int setup_apply(struct setup *setup, struct service *service, struct error *error);
void setup_clear(struct setup *setup);
