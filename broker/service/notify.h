/* systemd's Type=notify. */
#pragma once

/* Sends a line such as "READY=1" to NOTIFY_SOCKET, if that is set. */
void notify_manager(const char *state);
