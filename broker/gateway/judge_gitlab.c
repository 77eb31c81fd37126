#include "broker/gateway/judge_gitlab.h"

#include "broker/forge/push_rules.h"
#include "broker/forge/rest_rules.h"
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

    /* Cannot be undone. These rows only give the refusal its words. */
    {WRITE, "/merge_requests/#/{approve,merge,rebase}",            OTHERWISE,              "approving or merging"},
    {WRITE, "/repository/**",                                      OTHERWISE,              "writing contents or refs"},
    {WRITE, "/{jobs,pipeline,pipelines,trigger}/**",               OTHERWISE,              "starting or changing pipelines"},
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

static void judge_fields(struct exchange *exchange)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (exchange->notes, key, value) {
        bool prose = text_equal(key, "body") || text_equal(key, "description");
        if (!text_in(key, fields) || (prose && !json_is_string(value))) {
            exchange_deny(exchange, "api.otherwise",
                          "the body has a field that is not set from here (%s). Send the title, the text, "
                          "branches, labels and people only",
                          otherwise_words(exchange->loan));
            return;
        }
        if (prose && has_quick_action(value)) {
            exchange_deny(
                exchange, "api.otherwise",
                "a line that starts with a slash is a command to GitLab, and could merge or approve (%s). "
                "Put it in backticks",
                otherwise_words(exchange->loan));
            return;
        }
    }
    exchange_set_json(exchange, exchange->notes);
    (void)http_head_set(exchange->request, "Content-Type", "application/json");
    exchange_pass(exchange, "api.reversible", NULL);
}

void judge_gitlab(struct exchange *exchange, const char *rest)
{
    exchange->writes = !request_is_read(exchange->request);
    const char *level = exchange->writes ? "write" : "read";
    const char *method = http_method_str(exchange->request->method);
    const struct rest_rule *rule = rest_rule_among(rules, ARRAY_SIZE(rules), method, rest);
    if (!rule->needs)
        exchange_deny(exchange, "api.otherwise",
                      "%s is not done from here (%s). Say in a merge request or a comment what is needed, or "
                      "ask the user",
                      rule->what, otherwise_words(exchange->loan));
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
