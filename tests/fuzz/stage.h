/* Plays a request through the gateway's judges, with stand-ins for the relay, the broker and the forge. */
#pragma once

#include "broker/gateway/gateway.h"
#include "broker/gateway/http_head.h"
#include "tests/fuzz/fuzz.h"

#define STAGE_HOST "forge.test"
#define STAGE_READ_TOKEN "dummy-token-that-reads"
#define STAGE_WRITE_TOKEN "dummy-token-that-writes"

/* What became of a request. */
struct scene {
    bool sent;
    bool approved;            /* A person was asked, and said yes. */
    bool recorded;            /* As a write. */
    bool reads, writes;       /* Which token was borrowed. */
    struct http_head request; /* These two are as the forge would get them. */
    struct buf body;
};

/* Takes the site and the loan. Whoever is asked gives this answer. */
void stage_open(struct gateway *gateway, json_t *site, json_t *loan, bool yes);
void stage_close(struct gateway *gateway);

/* Three pieces: "METHOD TARGET", the body, and the body of the forge's reply. */
void stage_play(struct gateway *gateway, const struct piece *in, struct scene *scene);
void scene_clear(struct scene *scene);
