#pragma once

/* `stint-broker setup`, for `stint init`. Returns the exit status. */
int command_setup(char **argv);
