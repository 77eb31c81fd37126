#include "common/repo.h"

#include "common/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define NAME_CHARACTERS TEXT_LOWER TEXT_DIGITS "-_./"

static int set_host(struct repo *repo, const char *host, size_t len, bool keep_port)
{
    struct endpoint endpoint;
    if (endpoint_parse(host, len, &endpoint) < 0)
        return -1;
    if (!keep_port)
        endpoint.port = 0;
    stpcpy(repo->host, endpoint_format(&endpoint, PORT_HTTPS).text);
    return 0;
}

static int set_path(struct repo *repo, const char *path, const char *characters)
{
    path += strspn(path, "/");
    size_t len = strlen(path);
    while (len > 0 && path[len - 1] == '/')
        len--;
    if (text_copy(repo->path, sizeof(repo->path), path, len) < 0)
        return -1;
    text_lower(repo->path);
    if (text_ends_with(repo->path, ".git"))
        repo->path[len - strlen(".git")] = '\0';
    if (!text_made_of(repo->path, characters) || !strchr(repo->path, '/') ||
        text_ends_with(repo->path, ".git"))
        return -1;

    for (const char *part = repo->path;; part++) {
        len = strcspn(part, "/");
        if (strspn(part, ".") >= len)
            return -1;
        part += len;
        if (part[0] == '\0')
            return 0;
    }
}

int repo_from_parts(const char *host, const char *path, struct repo *repo)
{
    return set_host(repo, host, strlen(host), true) < 0 ? -1 : set_path(repo, path, NAME_CHARACTERS);
}

static int parse_url(const char *url, const char *characters, struct repo *repo)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git+ssh://", "git://", NULL};
    const char *host = NULL;
    STRV_EACH (scheme, schemes)
        if (!host)
            host = text_after(url, scheme);
    if (!host && strstr(url, "://"))
        return -1;

    const char *end = host ? strchr(host, '/') : strchr(url, ':');
    host = host ? host : url;
    if (!end)
        return -1;
    const char *at = memrchr(host, '@', (size_t)(end - host));
    if (memchr(host, '/', (size_t)(end - host)))
        return -1;
    host = at ? at + 1 : host;
    /* The port of another protocol says nothing about the port for HTTPS. */
    if (set_host(repo, host, (size_t)(end - host), text_after(url, "https://")) < 0)
        return -1;
    return set_path(repo, end + 1, characters);
}

int repo_from_url(const char *url, struct repo *repo)
{
    return parse_url(url, NAME_CHARACTERS, repo);
}

static int parse_typed(const char *text, const char *characters, struct repo *repo)
{
    if (strstr(text, "://") || strchr(text, '@'))
        return parse_url(text, characters, repo);

    size_t first = strcspn(text, "/");
    const char *second = text[first] ? strchr(text + first + 1, '/') : NULL;
    repo->host[0] = '\0';
    if (!second || second[1] == '\0' || text[0] == '*')
        return set_path(repo, text, characters);
    return set_host(repo, text, first, true) < 0 ? -1 : set_path(repo, text + first, characters);
}

int repo_parse(const char *text, struct repo *repo)
{
    return parse_typed(text, NAME_CHARACTERS, repo);
}

int repo_pattern_parse(const char *text, struct repo *pattern)
{
    return parse_typed(text, NAME_CHARACTERS "*", pattern);
}

bool repo_path_matches(const struct repo *pattern, const struct repo *repo)
{
    return fnmatch(pattern->path, repo->path, FNM_PATHNAME) == 0;
}

bool repo_equal(const struct repo *a, const struct repo *b)
{
    return text_equal(a->host, b->host) && text_equal(a->path, b->path);
}

struct repo_text repo_format(const struct repo *repo)
{
    struct repo_text out;
    (void)snprintf(out.text, sizeof(out.text), "%s%s%s", repo->host, repo->host[0] ? "/" : "", repo->path);
    return out;
}
