#include "common/source_ref.h"

#include "common/path.h"
#include "common/secret_ref.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

#define PIN_SOURCE "&pin-source="
#define KMS_SOURCE "?source="
#define PROFILE_CHARACTERS TEXT_ALNUM "-_.@+/"

static json_t *percent_decoded(const char *text)
{
    AUTO_BUF struct buf plain = BUF(strlen(text));
    for (; *text; text++) {
        if (*text != '%') {
            buf_add_char(&plain, *text);
            continue;
        }
        if (text_hex_byte(text + 1) < 0)
            return NULL;
        buf_add_char(&plain, (char)text_hex_byte(text + 1));
        text += 2;
    }
    return plain.len == 0 || text_has_control(plain.data, plain.len) ? NULL : json_string(plain.data);
}

json_t *pkcs11_ref_parts(const char *reference)
{
    const char *uri = text_after(reference, "pkcs11:");
    const char *pin = uri ? strstr(uri, PIN_SOURCE) : NULL;
    AUTO_FREE char *copy = pin ? xstrndup(uri, (size_t)(pin - uri)) : NULL;
    char *query = copy;
    char *path = strsep(&query, "?");
    const char *module = query ? text_after(query, "module-path=") : NULL;
    if (!module || module[0] != '/' || strchr(module, '&'))
        return NULL;

    json_auto_t *parts = json_object();
    if (json_object_set_new(parts, "module", percent_decoded(module)) < 0)
        return NULL;
    for (char *value = NULL; (value = strsep(&path, ";"));) {
        const char *name = strsep(&value, "=");
        if (text_equal(name, "type") && text_equal(value, "private"))
            continue;
        if (!value || !text_in(name, (const char *const[]){"token", "object", NULL}) ||
            json_object_get(parts, name) || json_object_set_new(parts, name, percent_decoded(value)) < 0)
            return NULL;
    }
    return json_object_get(parts, "token") && json_object_get(parts, "object") ? TAKE(parts) : NULL;
}

json_t *kms_ref_parts(const char *reference)
{
    const char *rest = text_after(reference, "aws-kms:");
    AUTO_FREE char *arn = xstrndup(rest ? rest : "", rest ? strcspn(rest, "?") : 0);
    const char *service = text_after(arn, "arn:aws") ? strchr(arn + strlen("arn:"), ':') : NULL;
    const char *region = service ? text_after(service, ":kms:") : NULL;
    size_t len = region ? strspn(region, TEXT_LOWER TEXT_DIGITS "-") : 0;
    if (len == 0 || region[len] != ':' || !text_made_of(arn, TEXT_ALNUM ":/-_"))
        return NULL;
    return json_pack("{ss ss%}", "arn", arn, "region", region, len);
}

char *aws_keys_ref_parse(const char *text, const char *folder)
{
    const char *profile = text_after(text, "profile:");
    if (profile && text_made_of(profile, PROFILE_CHARACTERS)) {
        const char *named = getenv("AWS_SHARED_CREDENTIALS_FILE");
        AUTO_FREE char *file = path_absolute(named && named[0] ? named : "~/.aws/credentials", "/");
        return xasprintf("%s:%s", text, file);
    }
    if (text_equal(text, "env"))
        return xstrdup(text);
    return text_after(text, "command:") ? secret_ref_parse(text, folder) : NULL;
}

char *signing_ref_parse(const char *text, const char *folder)
{
    json_auto_t *token = pkcs11_ref_parts(text);
    json_auto_t *kms = kms_ref_parts(text);
    const char *inner = ref_innermost(text);
    if (kms && !strchr(text, '?'))
        return xasprintf("%s" KMS_SOURCE "env", text);
    AUTO_FREE char *normal = inner == text ? NULL
                             : token       ? secret_ref_parse(inner, folder)
                             : kms         ? aws_keys_ref_parse(inner, folder)
                                           : NULL;
    return normal ? xasprintf("%.*s%s", (int)(inner - text), text, normal) : NULL;
}

char *web_identity_ref_parse(const char *text, const char *folder)
{
    const char *inner = text_after(text, "web-identity:");
    const char *provider = text_after(inner ? inner : text, "oidc:");
    if (provider)
        return text_made_of(provider, TEXT_ALNUM "-_") ? xasprintf("web-identity:oidc:%s", provider) : NULL;
    AUTO_FREE char *normal = inner ? secret_ref_parse(inner, folder) : NULL;
    return normal ? xasprintf("web-identity:%s", normal) : NULL;
}

bool ref_only_signs(const char *reference)
{
    return text_after(reference, "pkcs11:") || text_after(reference, "aws-kms:");
}

const char *ref_innermost(const char *reference)
{
    const char *inner = text_after(reference, "web-identity:");
    if (text_after(reference, "pkcs11:") && strstr(reference, PIN_SOURCE))
        inner = strstr(reference, PIN_SOURCE) + strlen(PIN_SOURCE);
    if (text_after(reference, "aws-kms:"))
        inner = text_after(reference + strcspn(reference, "?"), KMS_SOURCE);
    return inner ? inner : reference;
}

const char *ref_file(const char *reference)
{
    const char *profile = text_after(reference, "profile:");
    return profile ? text_after(profile + strcspn(profile, ":"), ":") : text_after(reference, "file:");
}
