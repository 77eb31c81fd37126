/*
 * `who`: a list of rules, each {issuer, subject?: [PATTERN], claims?: {NAME: [PATTERN] or such a map}}. A
 * caller must fit one rule, in every part of it. A rule also gets "place": where its issuer is written.
 */
#pragma once

#include "common/policy/schema.h"

/* The "issuer" of callers who show a client certificate. */
#define WHO_CERTIFICATE "certificate"

extern const struct type type_who;

/* Whether a caller's claims fit. A NULL `who` fits nobody. `why`, unless NULL, is told what did not fit. */
bool who_matches(const json_t *who, const json_t *claims, struct buf *why);
