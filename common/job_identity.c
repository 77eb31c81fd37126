#include "common/job_identity.h"

#include "common/text.h"

#include <string.h>
#include <unistd.h>

#define CLAIMS_MAX (32 * KIB)

json_t *unverified_claims(const char *token)
{
    const char *at = token && text_after(token, "ey") ? strchr(token, '.') : NULL;
    size_t len = at ? strspn(++at, TEXT_ALNUM "-_") : 0;
    if (len == 0 || at[len] != '.')
        return NULL;
    AUTO_BUF struct buf text = BUF(CLAIMS_MAX);
    return buf_add_from_base64(&text, at, len) < 0 ? NULL : json_parse_object(buf_text(&text), text.len);
}

bool claims_name_audience(const json_t *claims, const char *audience)
{
    return text_equal(json_text_at(claims, "aud"), audience) ||
           json_list_has(json_object_get(claims, "aud"), audience);
}

bool token_is_for(const char *token, const char *audience)
{
    json_auto_t *claims = unverified_claims(token);
    return claims_name_audience(claims, audience);
}

const char *job_token_for(const char *audience)
{
    for (char **variable = environ; variable && *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (equals && token_is_for(equals + 1, audience))
            return equals + 1;
    }
    return NULL;
}
