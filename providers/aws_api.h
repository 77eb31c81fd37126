/* Calls to AWS: STS in forms and XML, ECR and KMS in JSON. */
#pragma once

#include "providers/issuer.h"

struct aws_call {
    const struct issuer *issuer;
    const char *url; /* With no path. */
    const char *service;
    const char *region;
    const json_t *keys; /* NULL leaves the request unsigned. */
    const char *target; /* For JSON: the operation, as X-Amz-Target names it. NULL for a form. */
    const char *body;
};

/* As issuer_call. If AWS refuses and its clock differs, the request is signed again by its clock. */
int aws_call(const json_t *network, const struct aws_call *call, struct http_reply *reply,
             struct error *error);
/* "https://PREFIX.REGION.amazonaws.com", or its like in the region's partition. */
char *aws_url(const char *prefix, const char *region);

/* For a `struct issuer`. */
const char *aws_error_code(const struct http_reply *reply);
extern const char *const aws_passing_codes[];
