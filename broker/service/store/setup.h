/* What the store takes from one reading of the policy. It never changes, and lives while anything holds it.
 */
#pragma once

#include "broker/service/store/seal.h"
#include "broker/service/store/store.h"
#include "common/digest.h"
#include "providers/provider.h"

struct source {
    struct provider *provider;
    struct digest settings; /* A lease is not lent again once these have changed. */
};

struct store_setup {
    unsigned references;
    json_t *policy;
    const json_t *network;
    struct source *sources;
    size_t source_count;
    struct seal_keys seal;
    struct buf database; /* Its URL, a secret; empty for local files. */
    char *folder;        /* Of local files; NULL with a database. */

    int64_t requests, mints, app_mints, handshakes, per_ms;
    bool confirms;
    int64_t approve_ms;
};

struct store_setup *store_setup_hold(struct store_setup *setup);
/* NULL if the policy has no such provider. */
const struct source *store_setup_source(const struct store_setup *setup, const char *name);
/* Reads the URL that service.database refers to. */
int store_setup_read_database(const json_t *policy, struct buf *url, struct error *error);
