/* The parts of `stint log` that need OpenSSL or libcurl. */
#pragma once

/* `stint log verify`, with the user's own arguments. */
int command_log_verify(char **argv);
/* `stint-broker upkeep attend|checkpoint|forward|key`: see scrubber/log_upkeep.h. */
int command_log_upkeep(char **argv);
