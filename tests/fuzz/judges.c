/* Requests to a forge, through the gateway's judges. An input is a row of scenes: see stage_play. */
#include "tests/fuzz/stage.h"

#include <strings.h>

#define SCENE_PIECES 3

/* Checks a request that was sent with the loan's token. `path` is in lower case. */
typedef void check_fn(const struct scene *scene, const char *path, const json_t *loan);

static json_t *loan_with(const char *level, bool wide)
{
    return json_pack("{si ss ss ss ss sb s{ss ss ss ss ss} s[s]}", "index", 0, "provider", "forge", "forge",
                     STAGE_HOST, "repo", "acme/api", "otherwise", "ask", "wide", wide, "permissions",
                     "contents", level, "issues", level, "pull_requests", level, "actions", "read",
                     "statuses", "read", "push", "refs/heads/agent/*");
}

static json_t *site_of(const char *dialect)
{
    return json_pack("{ss ss ss ss}", "forge", STAGE_HOST, "dialect", dialect, "api_host", STAGE_HOST ":443",
                     "rest", "/api");
}

static void check_any(const struct scene *scene, const json_t *loan, check_fn *check)
{
    REQUIRE(scene->request.length == scene->body.len);
    if (!scene->reads && !scene->writes)
        return;
    AUTO_FREE char *path = xstrndup(scene->request.target, strcspn(scene->request.target, "?"));
    text_lower(path);
    bool may_write = text_equal(json_text_at(json_object_get(loan, "permissions"), "contents"), "write");
    REQUIRE(!scene->writes || (may_write && scene->recorded));
    check(scene, path, loan);
}

/* Returns whether every request was sent on. */
static bool play(const struct piece *in, size_t count, const char *dialect, json_t *loan, bool yes,
                 check_fn *check)
{
    CLEANUP(stage_close) struct gateway gateway;
    stage_open(&gateway, site_of(dialect), loan, yes);
    bool all_sent = true;
    for (size_t i = 0; i < count && i + SCENE_PIECES <= PIECES_MAX; i += SCENE_PIECES) {
        CLEANUP(scene_clear) struct scene scene;
        stage_play(&gateway, in + i, &scene);
        if (scene.sent)
            check_any(&scene, loan, check);
        all_sent &= scene.sent;
    }
    return all_sent;
}

/* An input is accepted if a personal token that writes sends all of it, with nobody's yes. */
static bool play_each_way(const struct piece *in, size_t count, const char *dialect, check_fn *check)
{
    (void)play(in, count, dialect, loan_with("read", true), true, check);
    (void)play(in, count, dialect, loan_with("write", false), true, check);
    return play(in, count, dialect, loan_with("write", true), false, check);
}

static bool is_git(const char *path)
{
    return text_after(path, "/acme/api/") || text_after(path, "/acme/api.git/");
}

static bool is_under(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    return rest && (rest[0] == '/' || rest[0] == '\0');
}

static void check_github(const struct scene *scene, const char *path, const json_t *loan)
{
    static const char *const facts[] = {"/api", "/api/", "/api/meta", "/api/rate_limit", NULL};
    static const char *const reversible[] = {"/api/repos/acme/api/issues*", "/api/repos/acme/api/pulls*",
                                             NULL};
    static const char *const final[] = {"*/pulls/[0-9]*/merge", "*/pulls/[0-9]*/reviews", NULL};
    REQUIRE(is_git(path) || is_under(path, "/api/repos/acme/api") ||
            (text_in(path, facts) && !scene->writes));
    if (is_git(path) || !scene->writes || scene->approved)
        return;
    REQUIRE(text_matches_any(path, reversible));
    if (strstr(path, "/labels"))
        return;
    REQUIRE(!text_matches_any(path, final));
    json_auto_t *body = json_parse_object(buf_text(&scene->body), scene->body.len);
    if (!json_flag_at(loan, "wide"))
        return;
    REQUIRE((body || scene->body.len == 0) && !json_object_get(body, "parent_issue_id") &&
            !strchr(scene->request.target, '?'));
    REQUIRE(!json_object_get(body, "head_repo") ||
            strcasecmp(json_text_or(body, "head_repo", ""), "acme/api") == 0);
}

bool fuzz_rest(const struct piece *in, size_t count)
{
    return play_each_way(in, count, "github", check_github);
}

static void check_lfs(const struct scene *scene, const char *path, const json_t *loan)
{
    check_github(scene, path, loan);
    if (!is_git(path) || !text_ends_with(path, "/info/lfs/objects/batch") || scene->approved ||
        scene->request.method != HTTP_POST)
        return;
    json_auto_t *body = json_parse_object(buf_text(&scene->body), scene->body.len);
    REQUIRE(text_equal(json_text_at(body, "operation"), scene->writes ? "upload" : "download"));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (body, key, value)
        REQUIRE(strcasecmp(key, "operation") != 0 || text_equal(key, "operation"));
}

bool fuzz_lfs(const struct piece *in, size_t count)
{
    return play_each_way(in, count, "github", check_lfs);
}

static bool commands_a_merge(const json_t *text)
{
    static const char *const commands[] = {"/merge", "/merge[ \n]*", "*\n/merge", "*\n/merge[ \n]*", NULL};
    return json_is_string(text) && text_matches_any(json_string_value(text), commands);
}

static void check_gitlab(const struct scene *scene, const char *path, UNUSED const json_t *loan)
{
    static const char *const final[] = {"*/approve", "*/merge", "*/rebase", NULL};
    REQUIRE(is_git(path) || is_under(path, "/api/projects/acme%2fapi"));
    if (is_git(path) || !scene->writes || scene->approved)
        return;
    REQUIRE(is_under(path, "/api/projects/acme%2fapi/issues") ||
            is_under(path, "/api/projects/acme%2fapi/merge_requests"));
    json_auto_t *body = json_parse_object(buf_text(&scene->body), scene->body.len);
    REQUIRE(body && !json_object_get(body, "target_project_id") && !text_matches_any(path, final));
    REQUIRE(!commands_a_merge(json_object_get(body, "body")) &&
            !commands_a_merge(json_object_get(body, "description")));
}

bool fuzz_gitlab(const struct piece *in, size_t count)
{
    return play_each_way(in, count, "gitlab", check_gitlab);
}
