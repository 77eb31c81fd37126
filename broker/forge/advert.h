/*
 * What a forge says of its refs. It lists them for a push only to a token that can write, and none is minted
 * before a write is allowed. So the list for a push is made from the list for a fetch.
 */
#pragma once

#include "broker/forge/packet.h"

/* A zeroed one is at the start. */
struct advert {
    enum {
        ADVERT_TITLE,
        ADVERT_AFTER_TITLE,
        ADVERT_REFS,
        ADVERT_DONE
    } stage;
    size_t id_len;
    bool offered; /* Whether the capabilities have been written. */
};

/* Takes the whole packets of an upload-pack advertisement (v0), and writes those of receive-pack's. */
int advert_convert(struct advert *advert, struct bytes *input, struct buf *output);

/* The body of a protocol v2 request that asks where HEAD leads. */
void advert_ask_head(bool sha256, struct buf *request);
/* The default branch in its reply; "" if there is none yet. NULL if that is no such reply. */
char *advert_read_head(struct bytes reply);
