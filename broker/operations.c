#include "broker/operations.h"

const struct desk_operation sandbox_operations[] = {
    {"git.get", git_credential_get},
    {"git.erase", git_credential_erase},
    {0},
};
