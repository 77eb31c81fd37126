/* What the gateway has logged, so that a hostile sandbox can neither repeat a record nor make them endless.
 */
#pragma once

#include "broker/gateway/gateway.h"
#include "common/endpoint.h"

#define RECORD_DENIALS_MAX 256
#define RECORD_EGRESS_MAX 1024
#define RECORD_REQUESTS_MAX 2048 /* Of reads, and as many of refused requests. */

struct records *records_new(struct channel *channel);
/* Takes the fields. */
void record_denial(struct records *records, json_t *fields);
/* The same for a request to a judged host: a `deny`, and the `api` record of one that changes no forge. */
void record_refused_request(struct records *records, json_t *fields);
void record_read(struct records *records, json_t *fields);
void record_egress(struct records *records, const struct endpoint *target, const char *rule);
/* Logs how many records there was no room for. */
void records_finish(struct records *records);
