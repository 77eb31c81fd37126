/* Signing in to a service by the device flow (RFC 8628), at the issuer that the service names. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/* Tells the person on stderr where to go, waits for them, and stores the sign-in. `service` is its URL. */
int device_flow_sign_in(const char *service, const json_t *network, struct error *error);
