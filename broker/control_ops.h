/* What `stint ps`, `stint approve` and `stint revoke` ask on the control socket. docs/protocol.md has it. */
#pragma once

#include "broker/desk.h"
#include "broker/gateway_host.h"

void control_status(struct client *client, const struct desk_request *request);
void control_show(struct client *client, const struct desk_request *request);
void control_answer(struct client *client, const struct desk_request *request);
void control_forget(struct client *client, const struct desk_request *request);

/* Ends all lending. `client`, unless NULL, gets the status once each token has had one try. */
void control_revoke(struct gateway_host *gateway, struct client *client);
