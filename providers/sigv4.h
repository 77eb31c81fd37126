/*
 * AWS Signature Version 4, for requests to the path "/". libcurl's own cannot sign a URL, which EKS needs,
 * and in 7.88 it sends X-Amz-Date twice when it is told the time, which a clock that is off needs.
 */
#pragma once

#include "common/json.h"

#include <time.h>

struct sigv4_request {
    const json_t *keys; /* {AccessKeyId, SecretAccessKey}, and perhaps SessionToken. */
    const char *region;
    const char *service;
    time_t when;
    const char *method;
    json_t *headers; /* By lower-case name, with "host". All are signed. */
    const char *body;
};

/* Adds "x-amz-date", "authorization" and perhaps "x-amz-security-token" to the headers. */
int sigv4_sign(const struct sigv4_request *request);
/* Appends the signature's parameters to an encoded query, whose names must all sort before "X-Amz-". */
int sigv4_presign(const struct sigv4_request *request, unsigned expires_s, struct buf *query);
