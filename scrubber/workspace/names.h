/* What the name of a file in a workspace says about it. These tests run on every entry, so they are cheap. */
#pragma once

#include "common/util.h"

enum name_class {
    NAME_PLAIN,
    NAME_SECRET,      /* Hidden, whatever it holds. */
    NAME_MAYBE_KEY,   /* Hidden, unless it holds only public things. */
    NAME_WITH_LOGINS, /* Settings that builds need, among which there may be a login. */
};

/* Dependency and build folders, which are not searched. Ends with NULL. */
extern const char *const skipped_folders[];

enum name_class name_class_of(const char *path, const char *name, bool folder);
bool name_is_skipped(const char *name);
/* Whether an editor, an agent or a hook manager acts on this file or folder unasked. */
bool name_runs_unasked(const char *path, const char *name);
/* Whether `test` holds for a part of the path. */
bool path_has_part(const char *path, bool (*test)(const char *name));
bool pattern_has_part(const char *pattern, const char *name);
/* Whether a pattern of sandbox.hide covers the workspace-relative path, or a folder above it. */
bool pattern_hides(const char *pattern, const char *path);
