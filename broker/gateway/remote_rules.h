/*
 * A remote provider's push and API rules come with its tokens. The gateway's copy of such a loan becomes what
 * both sides allow: the service's "push", with the local list as "push_within"; the lower of each permission;
 * and "otherwise: deny" if either says so.
 */
#pragma once

#include "broker/gateway/exchange.h"

/*
 * Whether the rules of the exchange's loan are missing or old. If so, this borrows a read-only token to get
 * them, and then has the request judged anew.
 */
bool remote_rules_awaited(struct exchange *exchange);
/* Takes them from a reply to `borrow`. False if they differ from those by which the exchange was judged. */
bool remote_rules_take(struct exchange *exchange, const json_t *reply);
