/* The git settings that apply to a workspace on the host, and what they make of a remote's URL. */
#pragma once

#include "common/repo.h"
#include "scrubber/plan/workspace.h"

/* The system's and the user's, with their includes, as one config. Files that a sandbox can write are left
 * out. It fails only at a limit, with EFBIG. */
json_t *git_user_config(const struct workspace *workspace, struct error *error);

/* The HTTPS spelling of a URL, or of a URL's start, that goes by SSH, through any host alias. Else NULL. */
char *git_url_by_https(const char *url);
