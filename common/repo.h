/* A repository's name in its one normal form: lower case, with no ".git". */
#pragma once

#include "common/endpoint.h"

#define REPO_PATH_MAX 255
#define REPO_DEFAULT_HOST "github.com"

struct repo {
    char host[sizeof(struct endpoint_text)]; /* With ":PORT" unless that is 443. Empty if none was given. */
    char path[REPO_PATH_MAX + 1];            /* OWNER/NAME, or more parts where a forge nests groups. */
};

struct repo_text {
    char text[sizeof(struct repo)];
};

/* From a host and a path as git and HTTP give them. Outer slashes and one ".git" are dropped. */
int repo_from_parts(const char *host, const char *path, struct repo *repo);
/* From a remote's URL: https://, http://, ssh://, git:// or USER@HOST:PATH. A login in it is dropped. */
int repo_from_url(const char *url, struct repo *repo);
/* From what a person types: [HOST/]OWNER/NAME, or a URL. */
int repo_parse(const char *text, struct repo *repo);
/* The same, where the path's parts may hold "*". */
int repo_pattern_parse(const char *text, struct repo *pattern);
/* Compares paths part by part, in full. The hosts are the caller's to compare. */
bool repo_path_matches(const struct repo *pattern, const struct repo *repo);

bool repo_equal(const struct repo *a, const struct repo *b);
/* HOST/OWNER/NAME, as repo_parse reads it. */
struct repo_text repo_format(const struct repo *repo);
