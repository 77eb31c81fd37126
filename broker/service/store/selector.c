#include "broker/service/store/selector.h"

#include "common/repo.h"
#include "common/text.h"

#include <string.h>

#define HASH_PREFIX_LEAST 8
#define HASH_LEN 64

static int read_repo(json_t *selector, const char *text, struct error *error)
{
    struct repo pattern;
    if (repo_pattern_parse(text, &pattern) < 0)
        return fail(error, "repo is not [HOST/]OWNER/NAME; a part of it may hold *");
    return json_object_set_new(selector, "repo",
                               json_string(pattern.host[0] ? repo_format(&pattern).text : pattern.path));
}

static int check(json_t *selector, struct error *error)
{
    const char *token = json_text_at(selector, "token");
    const char *repo = json_text_at(selector, "repo");
    if (token &&
        (!text_made_of(token, TEXT_HEX) || strlen(token) < HASH_PREFIX_LEAST || strlen(token) > HASH_LEN))
        return fail(error, "token is not a token's SHA-256 in hex, or its first %d digits or more",
                    HASH_PREFIX_LEAST);
    return repo ? read_repo(selector, repo, error) : 0;
}

json_t *selector_read(const json_t *arguments, struct error *error)
{
    json_auto_t *selector =
        json_pack("{sO* sO* sO* sO*}", "caller", json_object_get(arguments, "caller"), "issuer",
                  json_object_get(arguments, "issuer"), "repo", json_object_get(arguments, "repo"), "token",
                  json_object_get(arguments, "token"));
    return check(selector, error) < 0 ? NULL : TAKE(selector);
}

static bool path_fits(const struct repo *pattern, const char *path)
{
    struct repo repo = {{0}, {0}};
    if (text_copy(repo.path, sizeof(repo.path), path, strlen(path)) < 0)
        return false;
    text_lower(repo.path);
    return repo_path_matches(pattern, &repo);
}

/* A token for several repositories fits if any of them does. */
static bool repo_fits(const char *text, const json_t *about)
{
    struct repo pattern;
    if (repo_pattern_parse(text, &pattern) < 0 ||
        (pattern.host[0] && !text_equal(pattern.host, json_text_at(about, "forge"))))
        return false;
    const char *path = json_text_or(about, "repo", "");
    json_t *names = json_object_get(about, "repositories");
    JSON_EACH (name, names) {
        AUTO_FREE char *sibling =
            xasprintf("%.*s/%s", (int)strcspn(path, "/"), path, json_string_value(name));
        if (path_fits(&pattern, sibling))
            return true;
    }
    char *slash = strchr(pattern.path, '/');
    if (names && json_array_size(names) == 0 && slash && slash[1])
        memcpy(slash, "/*", sizeof("/*"));
    return json_array_size(names) == 0 && path_fits(&pattern, path);
}

bool selector_fits(const json_t *selector, const json_t *about)
{
    const json_t *requester = json_object_get(about, "requester");
    const char *caller = json_text_at(selector, "caller");
    const char *issuer = json_text_at(selector, "issuer");
    const char *token = json_text_at(selector, "token");
    const char *repo = json_text_at(selector, "repo");
    return (!caller || text_equal(caller, json_text_at(requester, "subject"))) &&
           (!issuer || text_equal(issuer, json_text_at(requester, "issuer"))) &&
           (!token || text_after(json_text_or(about, "token_sha256", ""), token)) &&
           (!repo || repo_fits(repo, about));
}
