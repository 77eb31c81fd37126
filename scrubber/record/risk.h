/* Which changed files a person should read before they next use the workspace outside. */
#pragma once

#include "common/util.h"

/* As what a file of this path could run, in a few words; NULL if its path does not say. */
const char *risk_by_path(const char *path);
