/* Paths as text, and the places where stint keeps things. Results are the caller's to free. */
#pragma once

#include "common/error.h"

char *path_join(const char *folder, const char *name);
char *path_parent(const char *path);
const char *path_name(const char *path);
/* Makes a path absolute against `base`, expands a leading "~", and drops "." and extra slashes. */
char *path_absolute(const char *path, const char *base);
/* The same against the current folder. */
char *path_from_here(const char *path);
/* As realpath(3). */
char *path_real(const char *path);
/* Resolves links as far as the absolute path exists, and keeps the rest as written. */
char *path_resolved(const char *path);
/* If `path` is `folder` or lies in it: what follows, without a leading slash. Else NULL. */
const char *path_below(const char *path, const char *folder);
/* Searches a colon-separated list's absolute folders for a program. NULL if it is in none. */
char *path_search(const char *name, const char *folders);

/* $HOME, or else the account's home; not to be freed. */
const char *home_folder(void);
/* The XDG folder that `variable` names, or `in_home` in the home. */
char *xdg_folder(const char *variable, const char *in_home);
char *state_folder(void);
/* For sockets of live runs. It is in the state folder where the session has no XDG_RUNTIME_DIR. */
char *runtime_folder(void);
/* Opens a folder below state_folder(), "" for itself, making it private if it is new. */
int state_open(const char *below, struct error *error);
/* The same, and waits for the folder's lock, which the descriptor then holds. */
int state_lock(const char *below, struct error *error);

/* The path of one of stint's programs, found from the running one and never through PATH. */
char *program_path(const char *name, struct error *error);
