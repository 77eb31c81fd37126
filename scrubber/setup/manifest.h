/*
 * The browser's part in making a GitHub App from a manifest: a page that posts the manifest to the forge, and
 * the way back, which brings a code. That way leads to this machine's loopback, or through the user's
 * clipboard.
 */
#pragma once

#include "common/error.h"
#include "common/http_get.h"
#include "common/json.h"

#define MANIFEST_VISITORS 8

struct visitor {
    int fd;
    struct http_get request;
};

struct manifest_flow {
    int listener;
    uint16_t port;
    char door[33]; /* The page's path. The page holds the state, so it must not be guessed either. */
    char state[33];
    struct buf page;
    struct visitor visitors[MANIFEST_VISITORS];
    size_t arrivals;
    int returned; /* The browser that brought the code, and waits to be sent on. */
    bool reads_input;
    struct buf input;
};

/* `form_url` is the forge's page for new Apps. Port 0 is any. Call manifest_end even after a failure. */
int manifest_begin(struct manifest_flow *flow, const char *form_url, json_t *manifest, uint16_t port,
                   struct error *error);
/* The page's address on this machine, and one that holds the page itself, for a browser anywhere. */
char *manifest_local_url(const struct manifest_flow *flow);
char *manifest_portable_url(const struct manifest_flow *flow);
/* Waits for a code that comes with the right state: from the browser, or in an address on stdin. */
char *manifest_await_code(struct manifest_flow *flow, int64_t seconds, struct error *error);
/* Sends the browser on to `next_url`, or with NULL, back to the terminal. */
void manifest_end(struct manifest_flow *flow, const char *next_url);
