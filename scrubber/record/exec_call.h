/* Reads a waiting execve or execveat out of its caller, which may be changing it meanwhile. */
#pragma once

#include "scrubber/record/journal.h"

#include <linux/seccomp.h>

/* The fields of its `exec` record. NULL if it names an absolute path that certainly does not exist. */
json_t *exec_call_describe(const struct seccomp_notif *call, struct journal *journal, bool as_root);
