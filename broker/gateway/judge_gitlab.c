#include "broker/gateway/judge_gitlab.h"

#include "broker/forge/rest_rules.h"
#include "broker/forge/terms.h"
#include "broker/gateway/ask_call.h"
#include "common/text.h"

#include <string.h>

#define READ "GET HEAD"
#define WRITE "POST PUT PATCH DELETE"
#define OTHERWISE NULL

/* Below /projects/PATH. A token's scopes cover a whole project, so the rows for reads bind it too. */
/* clang-format off */
static const struct rest_rule rules[] = {
    {READ, "",                                                     "metadata",             "reading"},
    {READ, "/{releases,repository}/**",                            "contents",             "reading contents"},
    {READ, "/merge_requests/**",                                   "pull_requests",        "reading merge requests"},
    {READ, "/issues/**",                                           "issues",               "reading issues"},
    {READ, "/{labels,milestones}/**",                              "issues pull_requests", "reading labels"},
    {READ, "/{jobs,pipelines}",                                    "actions",              "reading pipelines"},
    {READ, "/{jobs,pipelines}/#",                                  "actions",              "reading pipelines"},
    {READ, "/{jobs,pipelines}/#/{bridges,jobs,test_report,trace}", "actions",              "reading pipelines"},
    {READ, "/**",                                                  OTHERWISE,              "reading settings or variables"},

    /* Can be undone. */
    {"POST", "/merge_requests",                                    "pull_requests",        "opening a merge request"},
    {"PUT",  "/merge_requests/#",                                  "pull_requests",        "editing a merge request"},
    {"POST", "/merge_requests/#/notes",                            "pull_requests",        "commenting"},
    {"POST", "/merge_requests/#/discussions/*/notes",              "pull_requests",        "commenting"},
    {"PUT",  "/merge_requests/#/notes/#",                          "pull_requests",        "editing a comment"},
    {"POST", "/issues",                                            "issues",               "opening an issue"},
    {"PUT",  "/issues/#",                                          "issues",               "editing an issue"},
    {"POST", "/issues/#/notes",                                    "issues",               "commenting"},
    {"PUT",  "/issues/#/notes/#",                                  "issues",               "editing a comment"},
};

/* What cannot be undone, with the permission that it needs beside a yes. */
static const struct rest_rule irreversible[] = {
    {WRITE, "/merge_requests/#/approve",                           "pull_requests",        "approving or merging"},
    {WRITE, "/merge_requests/#/{merge,rebase}",                    "contents",             "approving or merging"},
    {WRITE, "/repository/**",                                      "contents",             "writing contents or refs"},
    {WRITE, "/releases/**",                                        "contents",             "changing releases"},
    {WRITE, "/{jobs,pipeline,pipelines,trigger}/**",               "actions",              "starting or changing pipelines"},
    {WRITE, "/**",                                                 "administration",       "a call that is not listed"},
};
/* clang-format on */

/* Not target_project_id, which would write into another project. */
static const char *const fields[] = {"add_labels",
                                     "assignee_id",
                                     "assignee_ids",
                                     "body",
                                     "description",
                                     "due_date",
                                     "labels",
                                     "milestone_id",
                                     "remove_labels",
                                     "remove_source_branch",
                                     "reviewer_ids",
                                     "source_branch",
                                     "squash",
                                     "state_event",
                                     "target_branch",
                                     "title",
                                     NULL};

bool site_is_gitlab(const json_t *site)
{
    return text_equal(json_text_at(site, "dialect"), "gitlab");
}

static char *project_path(const char *repo)
{
    AUTO_BUF struct buf path = BUF(KIB);
    buf_add_text(&path, "/projects/");
    for (; *repo; repo++)
        buf_printf(&path, *repo == '/' ? "%%2F" : "%c", *repo);
    return xstrdup(buf_text(&path));
}

const char *gitlab_after_name(const char *path, const char *repo)
{
    AUTO_FREE char *name = project_path(repo);
    return url_path_after(path, name);
}

char *gitlab_merge_base_target(const struct exchange *exchange, const char *one, const char *other)
{
    AUTO_FREE char *project = project_path(json_text_at(exchange->loan, "repo"));
    return xasprintf("%s%s/repository/merge_base?refs%%5B%%5D=%s&refs%%5B%%5D=%s",
                     json_text_at(exchange->site, "rest"), project, one, other);
}

char *gitlab_compare_target(const struct exchange *exchange, const char *base, const char *head)
{
    AUTO_FREE char *project = project_path(json_text_at(exchange->loan, "repo"));
    return xasprintf("%s%s/repository/compare?from=%s&to=%s", json_text_at(exchange->site, "rest"), project,
                     base, head);
}

/* GitLab obeys a line such as "/merge" or "/approve" in any description or comment, and ignores CRs in it. */
static bool has_quick_action(const json_t *text)
{
    AUTO_BUF struct buf plain = BUF(json_string_length(text));
    for (size_t i = 0; i < json_string_length(text); i++)
        if (json_string_value(text)[i] != '\r' && json_string_value(text)[i] != '\0')
            buf_add_char(&plain, json_string_value(text)[i]);
    for (char *rest = plain.data, *line = NULL; (line = strsep(&rest, "\n"));) {
        const char *word = text_after(line + strspn(line, " \t"), "/");
        size_t len = word ? strcspn(word, " \t") : 0;
        if (len > 0 && strcspn(word, "/*.") >= len)
            return true;
    }
    return false;
}

static void follow_otherwise(struct exchange *exchange, const char *what, const char *needs,
                             const char *cause, const char *instead)
{
    exchange->what = what;
    judge_otherwise(exchange, &(struct api_call){"api.otherwise", json_pack("{ss}", "what", what),
                                                 .cause = cause, .instead = instead, .needs = needs});
}

static void judge_fields(struct exchange *exchange)
{
    bool unlisted = false;
    bool commands = false;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (exchange->notes, key, value) {
        bool prose = text_equal(key, "body") || text_equal(key, "description");
        unlisted |= !text_in(key, fields) || (prose && !json_is_string(value));
        commands |= prose && has_quick_action(value);
    }
    exchange_set_json(exchange, exchange->notes);
    /* Either could merge. */
    if (unlisted)
        follow_otherwise(exchange, "setting a field that is not listed", "contents",
                         "the body has a field that is not set from here",
                         "Send the title, the text, branches, labels and people only");
    else if (commands)
        follow_otherwise(exchange, "giving GitLab a command in a text, such as /merge", "contents",
                         "a line that starts with a slash is a command to GitLab, and could merge or approve",
                         "Put it in backticks");
    else
        pass_write_confirmed(exchange, &(struct api_call){.rule = "api.reversible"});
}

void judge_gitlab(struct exchange *exchange, const char *rest)
{
    exchange->writes = !request_is_read(exchange->request);
    const char *level = exchange->writes ? "write" : "read";
    const char *method = http_method_str(exchange->request->method);
    const struct rest_rule *rule = rest_rule_among(rules, ARRAY_SIZE(rules), method, rest);
    const struct rest_rule *other =
        exchange->writes ? rest_rule_among(irreversible, ARRAY_SIZE(irreversible), method, rest) : rule;
    exchange->what = rule->what;
    if (exchange->writes)
        (void)http_head_set(exchange->request, "Content-Type", "application/json");
    if (!rule->needs)
        follow_otherwise(exchange, other->what, other->needs ? other->needs : "administration", NULL,
                         "Say in a merge request or a comment what is needed, or ask the user");
    else if (!loan_has_any(exchange->loan, rule->needs, level))
        exchange_deny(exchange, "grant.permissions",
                      "%s needs \"%.*s: %s\", which the user can add to the grant", rule->what,
                      (int)strcspn(rule->needs, " "), rule->needs, level);
    else if (!exchange->writes)
        exchange_pass(exchange, "api.read", NULL);
    else if (exchange->url.query[0] || text_equal(rule->methods, READ))
        exchange_deny(exchange, "api.malformed",
                      "a write has its fields in a JSON body, and a read in its query");
    else
        exchange_gather_json(exchange, judge_fields);
}
