/* What two sets of permissions both allow. */
#pragma once

#include "common/json.h"

/* Each permission of `asked` at no more than its level in `most`, and without those that `most` lacks. */
json_t *permissions_lower(json_t *asked, const json_t *most);
