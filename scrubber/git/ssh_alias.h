/* SSH's host aliases. Of ssh_config, this reads Host, HostName and Include, as data. */
#pragma once

/* The HostName that the user's files give `alias`, to be freed. NULL if there is none. */
char *ssh_host_name(const char *alias);

/* Looks in the files that an Include line names. */
typedef char *ssh_include(const char *pattern, void *data);
/* The same for one file's text, which it cuts up. As in ssh, the first value counts. */
char *ssh_host_name_in(char *text, const char *alias, ssh_include *include, void *data);
