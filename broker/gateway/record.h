/* What the gateway has logged, so that a hostile sandbox can neither repeat a record nor make them endless.
 */
#pragma once

#include "broker/gateway/gateway.h"
#include "common/endpoint.h"

#define RECORD_DENIALS_MAX 256
#define RECORD_EGRESS_MAX 1024

struct records *records_new(struct channel *channel);
/* Takes the fields. */
void record_denial(struct records *records, json_t *fields);
void record_egress(struct records *records, const struct endpoint *target, const char *rule);
/* Logs how many records there was no room for. */
void records_finish(struct records *records);
