/* `stint-broker login` and `logout`, for the commands of those names. Their input is {services, network}. */
#pragma once

int command_login(char **argv);
int command_logout(char **argv);
