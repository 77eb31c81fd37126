/* The holder of the CA's key (common/authority.h): makes the CA, and signs the gateway's certificates. */
#pragma once

#include "common/endpoint.h"
#include "common/error.h"
#include "common/json.h"

/* {key, certificate} in PEM: a new key, certified for this one host by the CA with this id. */
json_t *signer_issue(const char *authority, const struct endpoint *host, struct error *error);

/* `stint-broker authority` */
int command_authority(char **argv);
