/* What a request to /v1/token asks for. Reading it consults no policy, so its errors may be shown. */
#pragma once

#include "broker/service/request.h"
#include "common/repo.h"

#define WISH_RUN_MAX_LEN 64

/* Its strings lie in the request, and are NULL if not given. */
struct wish {
    struct repo repo; /* Empty if there is no `resource`. */
    const char *provider;
    json_t *permissions; /* Or NULL. */
    bool trim;
    int64_t ttl; /* Or 0. */
    const char *variant;
};

/* Checks the parameters that are no part of a wish. */
int wish_check_envelope(const struct request *request, struct error *error);
int wish_read_resource(const struct request *request, struct repo *repo, struct error *error);
int wish_read(const struct request *request, struct wish *wish, struct error *error);
void wish_clear(struct wish *wish);
/* Appends a text that is the same for two requests only if their wishes are. */
void wish_add_key(const struct request *request, struct buf *key);
