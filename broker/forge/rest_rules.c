#include "broker/forge/rest_rules.h"

#include "broker/forge/terms.h"
#include "common/text.h"

#include <string.h>

/*
 * In a path, # is a number, * is one part, + is one or more (a name with slashes), {a,b} is one of those,
 * and ** is whatever follows, if anything.
 *
 * An App's token enforces what a read needs by itself, so the rows for reads bind only a personal token.
 */
/* clang-format off */
static const struct rest_rule rules[] = {
    {READ, "",                                                           "metadata",      "reading"},
    {READ, "/{contributors,languages,license,tags,topics}",              "metadata",      "reading"},
    {READ, "/commits/+/{check-runs,check-suites}",                       "checks",        "reading checks"},
    {READ, "/commits/+/{status,statuses}",                               "statuses",      "reading statuses"},
    {READ, "/commits/+/pulls",                                           "pull_requests", "reading pull requests"},
    {READ, "/branches/+/protection/**",                                  "administration", "reading settings"},
    {READ, "/{branches,commits,compare,contents,git,readme}/**",         "contents",      "reading contents"},
    {READ, "/{releases,tarball,zipball}/**",                             "contents",      "reading contents"},
    {READ, "/pulls/**",                                                  "pull_requests", "reading pull requests"},
    {READ, "/{assignees,labels,milestones}/**",                          EITHER,          "reading issues"},
    {READ, "/issues",                                                    "issues",        "reading issues"},
    {READ, "/issues/#",                                                  "issues",        "reading issues"},
    {READ, "/issues/events",                                             "issues",        "reading issues"},
    {READ, "/issues/+/reactions",                                        "issues",        "reading issues"},
    {READ, "/issues/{comments,events}/**",                               EITHER,          "reading issues"},
    {READ, "/issues/#/{assignees,comments,events,labels}/**",            EITHER,          "reading issues"},
    {READ, "/issues/**",                                                 OTHERWISE,       "reading linked issues"},
    {READ, "/actions/{artifacts,jobs,runs,workflows}/**",                "actions",       "reading workflow runs"},
    {READ, "/{check-runs,check-suites}/**",                              "checks",        "reading checks"},
    {READ, "/statuses/+",                                                "statuses",      "reading statuses"},
    {READ, "/deployments/**",                                            "deployments",   "reading deployments"},
    {READ, "/**",                                                        OTHERWISE,       "reading settings or alerts"},

    /* Can be undone. */
    {"POST",        "/pulls",                                            "pull_requests", "opening a pull request"},
    {"PATCH",       "/pulls/#",                                          "pull_requests", "editing a pull request"},
    {"POST DELETE", "/pulls/#/requested_reviewers",                      "pull_requests", "editing a pull request"},
    {"POST",        "/pulls/#/comments",                                 "pull_requests", "commenting"},
    {"POST",        "/pulls/#/comments/#/replies",                       "pull_requests", "commenting"},
    {"PATCH",       "/pulls/comments/#",                                 "pull_requests", "editing a comment"},
    {"POST",        "/issues",                                           "issues",        "opening an issue"},
    {"PATCH",       "/issues/#",                                         EITHER,          "editing an issue"},
    {"POST DELETE", "/issues/#/{assignees,labels}",                      EITHER,          "editing an issue"},
    {"PUT",         "/issues/#/labels",                                  EITHER,          "editing an issue"},
    {"DELETE",      "/issues/#/labels/+",                                EITHER,          "editing an issue"},
    {"POST",        "/issues/#/comments",                                EITHER,          "commenting"},
    {"POST",        "/issues/#/reactions",                               "issues",        "commenting"},
    {"POST",        "/issues/comments/#/reactions",                      "issues",        "commenting"},
    {"POST",        "/pulls/comments/#/reactions",                       "pull_requests", "commenting"},
    {"PATCH",       "/issues/comments/#",                                EITHER,          "editing a comment"},
};

/* What cannot be undone, with the permission that it needs beside a yes. */
static const struct rest_rule irreversible[] = {
    {WRITE, "/pulls/#/reviews/**",                                       "pull_requests", "reviewing or approving"},
    {WRITE, "/pulls/#/{merge,merge-async,update-branch}",                "contents",      "merging"},
    {WRITE, "/{merges,merge-upstream}",                                  "contents",      "merging"},
    {WRITE, "/git/refs/**",                                              "contents",      "making, moving or deleting a ref"},
    {WRITE, "/branches/+/rename",                                        "contents",      "making, moving or deleting a ref"},
    {WRITE, "/{contents,git}/**",                                        "contents",      "writing contents"},
    {WRITE, "/releases/**",                                              "contents",      "changing releases"},
    {WRITE, "/statuses/+",                                               "statuses",      "setting a status"},
    {WRITE, "/actions/runs/#/pending_deployments",                       "deployments",   "approving a deployment"},
    {WRITE, "/actions/runs/#/deployment_protection_rule",                "deployments",   "approving a deployment"},
    {WRITE, "/actions/{artifacts,jobs,runs,workflows}/**",               "actions",       "starting or changing workflows"},
    {WRITE, "/dispatches",                                               "contents",      "starting or changing workflows"},
    {WRITE, "/deployments",                                              "deployments",   "deploying, which can merge"},
    {WRITE, "/deployments/**",                                           "deployments",   "changing a deployment"},
    {"DELETE", "",                                                       "administration", "deleting the repository"},
    {WRITE, "",                                                          "administration", "changing settings"},
    {WRITE, "/{branches,collaborators,keys,rulesets}/**",                "administration", "changing settings"},
    {WRITE, "/{actions,hooks}/**",                                       NULL,            "changing settings"},
};

/* Those of them that can do what a second permission covers. GitHub holds no personal token to that. */
static const struct rest_rule twofold[] = {
    {WRITE, "/pulls/#/update-branch",                                    "pull_requests", "editing a pull request"},
    {WRITE, "/branches/+/rename",                                        "administration", "renaming the default branch"},
    {WRITE, "/deployments",                                              "contents",      "merging into the deployed ref"},
};

/* What writes outside the run's repositories. No yes lets it pass. */
static const struct rest_rule foreign[] = {
    {WRITE, "/{forks,generate}",                                         NULL,            "making a repository"},
    {WRITE, "/security-advisories/*/forks",                              NULL,            "making a repository"},
    {WRITE, "/transfer",                                                 NULL,            "moving to another owner"},
};
/* clang-format on */

/*
 * What a personal token's writes may set. Not parent_issue_id, duplicate_issue_id or agent_assignment,
 * each of which can name something in another repository. head_is_within judges head and head_repo.
 */
static const char *const fields[] = {
    /* Issues and pull requests */
    "assignee", "assignees", "base", "body", "draft", "head", "head_repo", "issue", "issue_field_values",
    "labels", "maintainer_can_modify", "milestone", "reviewers", "state", "state_reason", "team_reviewers",
    "title", "type",
    /* Comments on a diff, and reactions */
    "commit_id", "content", "in_reply_to", "line", "path", "position", "side", "start_line", "start_side",
    "subject_type", NULL};

static const struct rest_rule unlisted = {WRITE, "/**", OTHERWISE, "a call that is not listed"};

static bool list_has(const char *list, size_t list_len, char separator, const char *word, size_t len)
{
    for (const char *end = list + list_len; list < end;) {
        const char *next = memchr(list, separator, (size_t)(end - list));
        next = next ? next : end;
        if ((size_t)(next - list) == len && memcmp(list, word, len) == 0)
            return true;
        list = next + 1;
    }
    return false;
}

static bool part_matches(const char *pattern, size_t pattern_len, const char *part, size_t len)
{
    if (pattern[0] == '#')
        return len > 0 && strspn(part, TEXT_DIGITS) == len;
    if (pattern[0] == '{')
        return list_has(pattern + 1, pattern_len - 2, ',', part, len);
    return strchr("*+", pattern[0]) ? len > 0 : pattern_len == len && memcmp(pattern, part, len) == 0;
}

static bool path_matches(const char *pattern, const char *path)
{
    while (pattern[0] == '/' && path[0] == '/' && !text_equal(pattern, "/**")) {
        size_t pattern_len = strcspn(++pattern, "/");
        size_t len = strcspn(++path, "/");
        if (!part_matches(pattern, pattern_len, path, len))
            return false;
        path += len;
        if (pattern[0] == '+' && !path_matches(pattern + pattern_len, path) && path[0])
            pattern--;
        else
            pattern += pattern_len;
    }
    return text_equal(pattern, "/**") || (!pattern[0] && !path[0]);
}

const struct rest_rule *rest_rule_among(const struct rest_rule *table, size_t count, const char *method,
                                        const char *path)
{
    for (const struct rest_rule *rule = table; rule < table + count; rule++)
        if (list_has(rule->methods, strlen(rule->methods), ' ', method, strlen(method)) &&
            path_matches(rule->path, path))
            return rule;
    return &unlisted;
}

/* The path as a lenient router would read it: in lower case, with %2F as a slash, and none at the end. */
static char *loosely_read(const char *path)
{
    char *loose = xstrdup(path);
    char *to = loose;
    text_lower(loose);
    for (const char *at = loose; *at; to++) {
        const char *rest = text_after(at, "%2f");
        *to = (char)(rest ? '/' : *at);
        at = rest ? rest : at + 1;
    }
    while (to > loose && to[-1] == '/')
        to--;
    *to = '\0';
    return loose;
}

/* GitHub does not say how it routes, so a path that could be either of two calls is neither. */
static const struct rest_rule *certain_rule(const struct rest_rule *table, size_t count, const char *method,
                                            const char *path)
{
    AUTO_FREE char *loose = loosely_read(path);
    const struct rest_rule *rule = rest_rule_among(table, count, method, path);
    return rule == rest_rule_among(table, count, method, loose) ? rule : &unlisted;
}

const struct rest_rule *rest_rule_for(const char *method, const char *path)
{
    return certain_rule(rules, ARRAY_SIZE(rules), method, path);
}

const struct rest_rule *rest_irreversible_for(const char *method, const char *path)
{
    return certain_rule(irreversible, ARRAY_SIZE(irreversible), method, path);
}

const char *rest_second_need(const char *method, const char *path)
{
    AUTO_FREE char *loose = loosely_read(path);
    return rest_rule_among(twofold, ARRAY_SIZE(twofold), method, loose)->needs;
}

const char *rest_foreign_deed(const char *method, const char *path)
{
    AUTO_FREE char *loose = loosely_read(path);
    const struct rest_rule *rule = rest_rule_among(foreign, ARRAY_SIZE(foreign), method, loose);
    return rule == &unlisted ? NULL : rule->what;
}

bool rest_field_is_listed(const char *name)
{
    return text_in(name, fields);
}
