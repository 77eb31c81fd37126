/* Which variables may enter a sandbox unasked. */
#pragma once

#include "common/secret_shape.h"

/* True for a listed name whose value shows no sign of a secret. */
bool variable_is_harmless(const char *name, const char *value);
bool value_is_harmless(const char *value);
