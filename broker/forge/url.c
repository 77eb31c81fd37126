#include "broker/forge/url.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define UNRESERVED TEXT_ALNUM "-._~"
#define DECODINGS_MOST 3 /* Behind one address there may be several servers, each of which decodes. */

/* The byte that an escape stands for, or -1. */
static int escaped_byte(const char *at)
{
    if (at[0] != '%' || !at[1])
        return -1;
    const char digits[] = {at[1], at[2], '\0'};
    return at[2] && text_made_of(digits, TEXT_DIGITS "abcdefABCDEF") ? (int)strtol(digits, NULL, 16) : -1;
}

/* In place. A NUL becomes another control character, so that it is seen. */
static void decode(char *text)
{
    char *to = text;
    for (const char *at = text; *at; at++) {
        int byte = escaped_byte(at);
        *to++ = (char)(byte < 0 ? *at : byte == 0 ? 1 : byte);
        at += byte < 0 ? 0 : 2;
    }
    *to = '\0';
}

static bool could_climb(const char *path)
{
    static const char *const dotted[] = {"*/.", "*/..", "*/.[/;?# ]*", "*/..[/;?# ]*", NULL};
    AUTO_FREE char *plain = xstrdup(path);
    for (int i = 0; i < DECODINGS_MOST; i++)
        decode(plain);
    return text_has_control(plain, strlen(plain)) || strchr(plain, '\\') || text_matches_any(plain, dotted);
}

static int normalise(char *path)
{
    char *to = path;
    for (const char *at = path; *at; at++) {
        int byte = escaped_byte(at);
        if ((*at == '%' && byte < 0) || (unsigned char)*at > '~')
            return -1;
        if (byte > 0 && strchr(UNRESERVED, byte)) {
            *to++ = (char)byte;
            at += 2;
        } else if (*at != '/' || to == path || to[-1] != '/') {
            *to++ = *at;
        }
    }
    *to = '\0';
    return 0;
}

int url_parse(const char *target, struct url *url, struct error *error)
{
    size_t len = strcspn(target, "?");
    AUTO_FREE char *path = xstrndup(target, len);
    if (strlen(target) > URL_MAX)
        return fail(error, "the URL is longer than %zu KiB; ask for less at a time", URL_MAX / KIB);
    if (path[0] != '/' || strchr(target, '#') || normalise(path) < 0 || could_climb(path))
        return fail(error,
                    "the path has a dot segment, a backslash or a bad escape; send it in its plain form");
    *url = (struct url){.path = TAKE(path), .query = xstrdup(target + len)};
    return 0;
}

void url_clear(struct url *url)
{
    free(TAKE(url->path));
    free(TAKE(url->query));
}

const char *url_query_has(const struct url *url, const char *const *names)
{
    AUTO_FREE char *query = xstrdup(url->query);
    char *rest = NULL;
    for (char *pair = strtok_r(query, "?&;", &rest); pair; pair = strtok_r(NULL, "?&;", &rest)) {
        pair[strcspn(pair, "=")] = '\0';
        decode(pair);
        text_lower(pair);
        /* Rack reads "[name]" and "name[]" as name. */
        pair += strspn(pair, "[]+ ");
        pair[strcspn(pair, "[]+ ")] = '\0';
        STRV_EACH (name, names)
            if (text_equal(pair, name))
                return name;
    }
    return NULL;
}

const char *url_path_after(const char *path, const char *prefix)
{
    size_t len = strlen(prefix);
    return strncasecmp(path, prefix, len) == 0 && (path[len] == '/' || path[len] == '\0') ? path + len : NULL;
}
