/* The id of a request to the service: this prefix, and as many hex digits. */
#pragma once

#define REQUEST_ID_PREFIX "req_"
#define REQUEST_ID_DIGITS 24
