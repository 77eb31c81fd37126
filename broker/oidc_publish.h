/* Writes what an `oidc` provider's issuer must serve. */
#pragma once

int command_oidc_publish(char **argv);
