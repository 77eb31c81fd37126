/* What is left to a gateway that has been taken over: its descriptors, memory, and new TCP connections. */
#pragma once

#include "common/error.h"

/* Cannot be undone. Afterwards, leave by _exit: the handlers that exit runs may need more than is left. */
int confine(struct error *error);
