/* The operators' routes, under /v1/admin/. */
#pragma once

#include "broker/service/routes.h"

extern const struct service_route admin_routes[];
