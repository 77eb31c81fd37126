/* Finds the repository that a request to a forge is for, and what it would do there. */
#include "broker/forge/rest_rules.h"
#include "broker/gateway/judge_gitlab.h"
#include "broker/gateway/judges.h"
#include "broker/gateway/remote_rules.h"
#include "common/policy/loans.h"
#include "common/text.h"

#include <string.h>

#define READ_REFS "?service=git-upload-pack"
#define WRITE_REFS "?service=git-receive-pack"

bool loan_is_unruled(const json_t *loan)
{
    return text_equal(json_text_at(loan, "deliver"), "token");
}

bool require_contents_write(struct exchange *exchange)
{
    bool permitted = loan_permits(exchange->loan, "contents", "write");
    if (!permitted)
        exchange_deny(exchange, "grant.permissions",
                      "this run can only read %s. The user can add \"contents: write\" to its grant",
                      json_text_at(exchange->loan, "repo"));
    return permitted;
}

typedef const char *path_after_fn(const char *path, const char *repo);

static const char *after_git_name(const char *path, const char *repo)
{
    AUTO_FREE char *name = xasprintf("/%s.git", repo);
    const char *rest = url_path_after(path, name);
    name[strlen(name) - strlen(".git")] = '\0';
    rest = rest ? rest : url_path_after(path, name);
    /* Anything else is a web page, or a repository of a group that has this one's name. */
    static const char *const served[] = {"/info/refs", "/git-upload-pack", "/git-receive-pack", "/info/lfs/*",
                                         NULL};
    return rest && text_matches_any(rest, served) ? rest : NULL;
}

static const char *after_github_name(const char *path, const char *repo)
{
    AUTO_FREE char *name = xasprintf("/repos/%s", repo);
    return url_path_after(path, name);
}

/* Sets the exchange's loan, and gives what follows the repository's name. NULL if it is not the run's. */
static const char *find_repository(struct exchange *exchange, const char *path, path_after_fn *after)
{
    JSON_EACH (loan, exchange->gateway->loans) {
        const char *rest = text_equal(json_text_at(loan, "forge"), json_text_at(exchange->site, "forge"))
                               ? after(path, json_text_at(loan, "repo"))
                               : NULL;
        if (rest) {
            exchange->loan = loan;
            return rest;
        }
    }
    return NULL;
}

/* Fetching takes POST. With no credential, an LFS batch can only download. */
static void judge_stranger(struct exchange *exchange, bool git)
{
    static const char *const fetching[] = {"*/git-upload-pack", "*/info/lfs/objects/batch", NULL};
    bool fetches =
        git && exchange->request->method == HTTP_POST && text_matches_any(exchange->url.path, fetching);
    if (fetches || (request_is_read(exchange->request) && !text_equal(exchange->url.query, WRITE_REFS)))
        exchange_pass(exchange, "forge.public-read", NULL);
    else
        exchange_deny(
            exchange, "forge.other-repository",
            "outside this run's repositories there are only reads, with no credential: no gist, new "
            "repository or push. The user can start a run with `--repo OWNER/NAME`");
}

/* Whatever the client presents is replaced. One that presents nothing gets the 401 at which git asks its
 * helper. */
static void pass_unruled(struct exchange *exchange)
{
    if (!exchange->presented) {
        exchange->loan = NULL;
        exchange->review = NULL;
    }
    exchange_forward(exchange);
}

static void judge_git(struct exchange *exchange, const char *rest)
{
    const struct http_head *request = exchange->request;
    const char *query = exchange->url.query;
    bool lists = text_equal(rest, "/info/refs") && request->method == HTTP_GET && request_is_read(request);
    bool posts = request->method == HTTP_POST && !query[0];
    if (remote_rules_awaited(exchange))
        return;
    /* An LFS batch names transfers, which must be learnt however the token is delivered. */
    if (loan_is_unruled(exchange->loan) && !text_equal(rest, "/info/lfs/objects/batch"))
        pass_unruled(exchange);
    else if (!loan_permits(exchange->loan, "contents", "read"))
        exchange_deny(exchange, "grant.permissions",
                      "git needs \"contents: read\", which the user can add to the grant");
    else if ((lists && text_equal(query, READ_REFS)) || (posts && text_equal(rest, "/git-upload-pack")))
        exchange_pass(exchange, "git.fetch", NULL);
    else if (lists && text_equal(query, WRITE_REFS))
        judge_push_start(exchange);
    else if (posts && text_equal(rest, "/git-receive-pack"))
        judge_push(exchange);
    else if (text_after(rest, "/info/lfs/"))
        judge_lfs(exchange, rest + strlen("/info/lfs"));
    else
        exchange_deny(exchange, "git.protocol",
                      "this is not a request of git's smart protocol; use git itself");
}

static void judge_api(struct exchange *exchange, const char *path)
{
    bool gitlab = site_is_gitlab(exchange->site);
    if (!gitlab && pass_forge_facts(exchange, path))
        return;
    const char *rest = find_repository(exchange, path, gitlab ? gitlab_after_name : after_github_name);
    if (rest && remote_rules_awaited(exchange))
        return;
    if (rest && !gitlab)
        exchange->review = name_repository_in_links;
    const char *foreign =
        rest && !gitlab ? rest_foreign_deed(http_method_str(exchange->request->method), rest) : NULL;
    if (!rest)
        judge_stranger(exchange, false);
    else if (foreign)
        exchange_deny(exchange, "forge.other-repository",
                      "%s is a write outside this run's repositories. Ask the user to do it", foreign);
    else if (loan_is_unruled(exchange->loan))
        pass_unruled(exchange);
    else if (gitlab)
        judge_gitlab(exchange, rest);
    else
        judge_rest(exchange, rest);
}

void judge_forge(struct exchange *exchange)
{
    const json_t *site = exchange->site;
    const struct endpoint *target = &exchange->route.target;
    const char *path = exchange->url.path;
    screen_fields(exchange->request, NULL);
    exchange->request->websocket = false;
    if (pass_lfs_transfer(exchange))
        return;

    bool api_host = text_equal(endpoint_format(target, 0).text, json_text_at(site, "api_host"));
    bool graphql = api_host && text_equal(path, json_text_at(site, "graphql"));
    const char *api_path = api_host ? url_path_after(path, json_text_at(site, "rest")) : NULL;
    if (graphql || api_path) {
        exchange->errors_in_json = true;
        exchange->header = "Authorization";
        exchange->prefix = "Bearer ";
    }
    bool git = text_equal(endpoint_format(target, PORT_HTTPS).text, json_text_at(site, "forge"));
    const char *rest = NULL;
    if (graphql && exchange->request->method == HTTP_POST)
        judge_graphql(exchange);
    else if (api_path)
        judge_api(exchange, api_path);
    else if (git && (rest = find_repository(exchange, path, after_git_name)))
        judge_git(exchange, rest);
    else
        judge_stranger(exchange, git);
}
