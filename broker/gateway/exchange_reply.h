/* The second half of an exchange: its reply. These are its `review` and `filter` for the relay. */
#pragma once

#include "broker/gateway/relay.h"

bool exchange_review(void *context, struct relay *relay, struct http_head *reply);
int exchange_filter(void *context, struct evbuffer *to, struct evbuffer *from, bool last);
