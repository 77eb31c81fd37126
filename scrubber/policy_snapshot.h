/*
 * The policy that a run had, kept in the log's `policies` folder. HASH.json is {v, policy, hosts} without its
 * secrets, and HASH is its SHA-256. A link, named by the hash of the policy as it was, saves making it again.
 */
#pragma once

#include "common/digest.h"
#include "scrubber/plan/plan.h"

#define POLICY_SNAPSHOT_VERSION 1
#define POLICY_SNAPSHOT_MAX (64 * MIB)

int policy_snapshot_store(const struct plan *plan, struct digest *hash, struct error *error);
