/* /sts/exchange, as octo-sts serves it: a trust policy in a repository says who gets a token for it. */
#pragma once

#include "broker/service/routes.h"

extern const struct service_route octo_routes[];
