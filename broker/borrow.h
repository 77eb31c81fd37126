/* The lender, behind `approve.confirm: [mint]`. Whatever serves a client borrows through here. */
#pragma once

#include "broker/broker.h"

/* As lender_borrow. Returns whether it waits for a person. A yes mints even if the client has given up, so
 * that its next try is served at once. */
bool broker_borrow(struct broker *broker, size_t index, json_t *requester, borrow_done *done, void *data);
