#include "common/policy/lower.h"

#include "common/policy/kind.h"

json_t *permissions_lower(json_t *asked, const json_t *most)
{
    json_t *lower = json_object();
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (asked, name, level) {
        int rank = permission_rank(json_text_at(most, name));
        if (rank > 0)
            json_object_set(lower, name,
                            rank < permission_rank(json_string_value(level)) ? json_object_get(most, name)
                                                                             : level);
    }
    return lower;
}
