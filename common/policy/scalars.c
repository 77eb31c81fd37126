/* The kinds of single value that policies share. */
#include "common/address.h"
#include "common/clock.h"
#include "common/path.h"
#include "common/policy/schema.h"
#include "common/repo.h"
#include "common/secret_ref.h"
#include "common/source_ref.h"
#include "common/text.h"

#include <string.h>

static json_t *to_text(const char *text, UNUSED const struct reader *reader)
{
    return json_string(text);
}

static json_t *to_flag(const char *text, UNUSED const struct reader *reader)
{
    bool yes = strcasecmp(text, "true") == 0;
    return yes || strcasecmp(text, "false") == 0 ? json_boolean(yes) : NULL;
}

static json_t *to_duration(const char *text, UNUSED const struct reader *reader)
{
    int64_t seconds = 0;
    return duration_parse(text, &seconds) == 0 && seconds > 0 ? json_integer(seconds) : NULL;
}

json_t *count_up_to(const char *text, uint64_t most)
{
    uint64_t count = 0;
    return text_to_number(text, most, &count) == 0 && count > 0 ? json_integer((json_int_t)count) : NULL;
}

static json_t *to_port(const char *text, UNUSED const struct reader *reader)
{
    return count_up_to(text, UINT16_MAX);
}

static json_t *to_path(const char *text, const struct reader *reader)
{
    AUTO_FREE char *path = path_absolute(text, reader->folder);
    return text[0] ? json_string(path) : NULL;
}

static json_t *to_variable(const char *text, UNUSED const struct reader *reader)
{
    return is_variable_name(text) ? json_string(text) : NULL;
}

static json_t *to_secret(const char *text, const struct reader *reader)
{
    AUTO_FREE char *reference = ref_only_signs(text) ? signing_ref_parse(text, reader->folder)
                                                     : secret_ref_parse(text, reader->folder);
    return reference ? json_string(reference) : NULL;
}

static json_t *to_host(const char *text, UNUSED const struct reader *reader)
{
    struct endpoint host;
    if (endpoint_parse(text, strlen(text), &host) < 0 || endpoint_is_metadata(&host))
        return NULL;
    return json_string(endpoint_format(&host, PORT_HTTPS).text);
}

static json_t *to_host_pattern(const char *text, UNUSED const struct reader *reader)
{
    struct endpoint pattern;
    return endpoint_pattern_parse(text, &pattern) < 0 ? NULL : json_string(endpoint_format(&pattern, 0).text);
}

static json_t *to_repo(const char *text, UNUSED const struct reader *reader)
{
    struct repo repo;
    return repo_parse(text, &repo) < 0 ? NULL : json_string(repo_format(&repo).text);
}

static json_t *to_repo_pattern(const char *text, UNUSED const struct reader *reader)
{
    struct repo pattern;
    return repo_pattern_parse(text, &pattern) < 0 ? NULL : json_string(repo_format(&pattern).text);
}

static json_t *to_https_url(const char *text, UNUSED const struct reader *reader)
{
    struct endpoint host;
    const char *path = NULL;
    if (!text_after(text, "https://") || endpoint_from_url(text, &host, &path) < 0 ||
        endpoint_is_metadata(&host) || (path[0] && !text_made_of(path, TEXT_ALNUM "/-_.~")))
        return NULL;
    int len = (int)strlen(path) - text_ends_with(path, "/");
    return json_sprintf("https://%s%.*s", endpoint_format(&host, PORT_HTTPS).text, len, path);
}

const struct type type_text = {"one line of text", .convert = to_text};
const struct type type_flag = {"true or false", .convert = to_flag};
const struct type type_duration = {"a duration from 1s to 366 days, such as 90s, 15m or 1h30m",
                                   .convert = to_duration};
const struct type type_port = {"a port number from 1 to 65535", .convert = to_port};
const struct type type_path = {"a path", .convert = to_path};
const struct type type_variable = {"a variable's name alone, such as MY_FLAG", .convert = to_variable};
const struct type type_secret = {
    "where the secret is, not the secret: file:PATH, env:NAME, keyring:NAME or command:PROGRAM ARGUMENTS; "
    "for a signing key also aws-kms:ARN or "
    "pkcs11:token=LABEL;object=LABEL?module-path=PATH&pin-source=REFERENCE",
    .convert = to_secret};
const struct type type_host = {
    "HOST or HOST:PORT, with no scheme or path, a name of up to 253 bytes, and not a metadata service",
    .convert = to_host};
const struct type type_host_pattern = {
    "HOST, HOST:PORT or \"*.DOMAIN\", with no scheme or path, and a name of up to 253 bytes "
    "(network.allow_any opens every host)",
    .convert = to_host_pattern};
const struct type type_repo = {"OWNER/NAME or HOST/OWNER/NAME, with a path of up to 255 bytes",
                               .convert = to_repo};
const struct type type_repo_pattern = {
    "OWNER/NAME of up to 255 bytes, where * stands for any text within a part, as in \"acme/*\"",
    .convert = to_repo_pattern};
const struct type type_https_url = {"an https:// URL with no login or query, and not a metadata service",
                                    .convert = to_https_url};
