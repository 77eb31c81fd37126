#include "broker/gateway/judge_gitlab.h"

#include "broker/forge/gitlab_rules.h"
#include "broker/forge/terms.h"
#include "broker/gateway/ask_call.h"
#include "common/text.h"

#include <string.h>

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
    judge_otherwise(exchange,
                    &(struct api_call){"api.otherwise", json_pack("{ss}", "what", what), .cause = cause,
                                       .instead = instead, .needs = needs, .foreign = "start_project"});
}

static void judge_fields(struct exchange *exchange)
{
    bool unlisted = false;
    bool commands = false;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (exchange->notes, key, value) {
        bool prose = text_equal(key, "body") || text_equal(key, "description");
        unlisted |= !gitlab_field_is_listed(key) || (prose && !json_is_string(value));
        commands |= prose && has_quick_action(value);
    }
    exchange_set_json(exchange, exchange->notes);
    if (json_object_get(exchange->notes, "target_project_id"))
        exchange_deny(exchange, "forge.other-repository",
                      "target_project_id would open the merge request in another project; leave it out, or "
                      "ask the user to open it");
    else if (unlisted) /* This and a command could each merge. */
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

static void judge_unruled_call(struct exchange *exchange, const struct rest_rule *rule)
{
    const char *needs = rule->needs ? rule->needs : "administration";
    /* Without one of these the token lacks the scope api, and GitLab would refuse what a person allowed. */
    if (loan_has_any(exchange->loan, needs, "write") && !loan_has_any(exchange->loan, EITHER, "write"))
        needs = "pull_requests";
    follow_otherwise(exchange, rule->what, needs, NULL,
                     "Say in a merge request or a comment what is needed, or ask the user");
}

void judge_gitlab(struct exchange *exchange, const char *rest)
{
    /* A project's token also reads the instance's internal projects. */
    static const char *const other_project[] = {"from_project_id", "start_project", NULL};
    exchange->writes = !request_is_read(exchange->request);
    const char *level = exchange->writes ? "write" : "read";
    const char *method = http_method_str(exchange->request->method);
    const struct rest_rule *rule = gitlab_rule_for(method, rest);
    exchange->what = rule->what;
    if (exchange->writes)
        (void)http_head_set(exchange->request, "Content-Type", "application/json");
    if (url_query_has(&exchange->url, other_project))
        exchange_deny(
            exchange, "forge.other-repository",
            "from_project_id and start_project would bring in another project's contents; leave them out");
    else if (!rule->needs)
        judge_unruled_call(exchange, exchange->writes ? gitlab_irreversible_for(method, rest) : rule);
    else if (!loan_has_any(exchange->loan, rule->needs, level))
        exchange_deny(exchange, "grant.permissions",
                      "%s needs \"%.*s: %s\", which the user can add to the grant", rule->what,
                      (int)strcspn(rule->needs, " "), rule->needs, level);
    else if (!exchange->writes)
        exchange_pass(exchange, "api.read", NULL);
    else if (exchange->url.query[0] || text_equal(method, "GET") || text_equal(method, "HEAD"))
        exchange_deny(exchange, "api.malformed",
                      "a write has its fields in a JSON body, and a read in its query");
    else
        exchange_gather_json(exchange, judge_fields);
}
