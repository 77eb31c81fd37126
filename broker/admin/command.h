/* `stint admin`: an operator's commands for the token service. */
#pragma once

int command_admin(char **argv);
