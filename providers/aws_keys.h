/* The broker's own AWS access key. */
#pragma once

#include "common/error.h"
#include "common/json.h"

/*
 * Reads `env`, `profile:` or `command:` (common/source_ref.h) into {AccessKeyId, SecretAccessKey}, and
 * perhaps SessionToken. It is read for each use, so that a new login takes effect at once.
 */
json_t *aws_keys_read(const char *reference, struct error *error);
