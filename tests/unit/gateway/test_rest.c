/* The REST tables, held to what GitHub and GitLab say that each call does and needs. */
#include "broker/forge/gitlab_rules.h"
#include "broker/forge/terms.h"
#include "tests/unit/unit.h"

struct call {
    const char *method, *path;
    const char *passes_with; /* NULL where it follows `otherwise`. */
    const char *asks_with, *second;
};

/* clang-format off */
static const struct call github[] = {
    {"GET",    "/tags",                                 "metadata",       NULL,             NULL},
    {"GET",    "/tags/protection",                      NULL,             NULL,             NULL},
    {"GET",    "/contents/",                            "contents",       NULL,             NULL},
    {"GET",    "/contents/Docs%2FREADME.md",            "contents",       NULL,             NULL},
    {"GET",    "/branches/release%2F1/protection",      "administration", NULL,             NULL},
    {"GET",    "/branches/main%2Fprotection",           NULL,             NULL,             NULL},
    {"GET",    "/branches/main/Protection",             NULL,             NULL,             NULL},
    {"GET",    "/commits/heads/main/check-runs",        "checks",         NULL,             NULL},
    {"GET",    "/commits/main/status",                  "statuses",       NULL,             NULL},
    {"GET",    "/commits/main/pulls/",                  NULL,             NULL,             NULL},
    {"GET",    "/actions/runs/7/logs",                  "actions",        NULL,             NULL},
    {"GET",    "/actions/variables",                    NULL,             NULL,             NULL},
    {"DELETE", "/issues/2/labels/Area%2FAPI",           EITHER,           NULL,             NULL},
    {"PATCH",  "/git/refs/heads%2Fmain",                NULL,             "contents",       NULL},
    {"POST",   "/branches/a/b/rename",                  NULL,             "contents",       "administration"},
    {"POST",   "/branches/main%2Frename",               NULL,             NULL,             "administration"},
    {"PUT",    "/branches/main/protection",             NULL,             "administration", NULL},
    {"PUT",    "/pulls/1/merge",                        NULL,             "contents",       NULL},
    {"PUT",    "/pulls/1/update-branch",                NULL,             "contents",       "pull_requests"},
    {"POST",   "/deployments",                          NULL,             "deployments",    "contents"},
    {"POST",   "/deployments/",                         NULL,             NULL,             "contents"},
    {"POST",   "/deployments/7/statuses",               NULL,             "deployments",    NULL},
    {"POST",   "/actions/runs/7/rerun",                 NULL,             "actions",        NULL},
    {"POST",   "/actions/runs/7%2Fpending_deployments", NULL,             NULL,             NULL},
    {"POST",   "/actions/runners/registration-token",   NULL,             NULL,             NULL},
    {"POST",   "/autolinks",                            NULL,             NULL,             NULL},
    {"DELETE", "",                                      NULL,             "administration", NULL},
};

static const struct call gitlab[] = {
    {"GET",    "/repository/files/a%2Fb.c/raw",            "contents",      NULL,             NULL},
    {"GET",    "/repository/archive.tar.gz",               "contents",      NULL,             NULL},
    {"GET",    "/repository/commits/main/diff",            "contents",      NULL,             NULL},
    {"GET",    "/repository/commits/main/merge_requests",  "pull_requests", NULL,             NULL},
    {"GET",    "/repository/commits/main/statuses",        "actions",       NULL,             NULL},
    {"GET",    "/repository/commits/main/statuses.json",   NULL,            NULL,             NULL},
    {"GET",    "/repository/health",                       NULL,            NULL,             NULL},
    {"GET",    "/merge_requests/1/versions/2",             "pull_requests", NULL,             NULL},
    {"GET",    "/merge_requests/1/pipelines",              "actions",       NULL,             NULL},
    {"GET",    "/merge_requests/1/merge_ref",              NULL,            NULL,             NULL},
    {"GET",    "/merge_requests/1/closes_issues",          NULL,            NULL,             NULL},
    {"GET",    "/merge_requests/1/related_issues",         NULL,            NULL,             NULL},
    {"GET",    "/merge_requests/1/blocks",                 NULL,            NULL,             NULL},
    {"GET",    "/issues/1/discussions/6a9c/notes",         "issues",        NULL,             NULL},
    {"GET",    "/issues/1/links",                          NULL,            NULL,             NULL},
    {"GET",    "/issues/1/closed_by",                      NULL,            NULL,             NULL},
    {"GET",    "/issues/1/related_merge_requests",         NULL,            NULL,             NULL},
    {"GET",    "/milestones/1",                            EITHER,          NULL,             NULL},
    {"GET",    "/milestones/1/issues",                     "issues",        NULL,             NULL},
    {"GET",    "/milestones/1/issues.json",                NULL,            NULL,             NULL},
    {"GET",    "/milestones/1/merge_requests",             "pull_requests", NULL,             NULL},
    {"GET",    "/pipelines/1/trigger_jobs",                "actions",       NULL,             NULL},
    {"GET",    "/pipelines/1/variables",                   NULL,            NULL,             NULL},
    {"PUT",    "/merge_requests/1",                        "pull_requests", NULL,             NULL},
    {"PUT",    "/merge_requests/1/rebase",                 NULL,            "contents",       NULL},
    {"POST",   "/merge_trains/merge_requests/1",           NULL,            "administration", NULL},
    {"POST",   "/repository/commits/main/cherry_pick",     NULL,            "contents",       NULL},
    {"DELETE", "/repository/branches/a%2Fb",               NULL,            "contents",       NULL},
    {"PUT",    "/repository/branches/main/unprotect",      NULL,            "administration", NULL},
    {"POST",   "/issues/1/move",                           NULL,            "administration", NULL},
};
/* clang-format on */

START_TEST(a_call_to_github_needs_what_an_app_would)
{
    const struct call *call = &github[_i];
    ck_assert_pstr_eq(rest_rule_for(call->method, call->path)->needs, call->passes_with);
    ck_assert_pstr_eq(rest_irreversible_for(call->method, call->path)->needs, call->asks_with);
    ck_assert_pstr_eq(rest_second_need(call->method, call->path), call->second);
    ck_assert_ptr_null(rest_foreign_deed(call->method, call->path));
}
END_TEST

START_TEST(a_call_to_gitlab_needs_the_permission_for_what_it_shows_or_changes)
{
    const struct call *call = &gitlab[_i];
    ck_assert_pstr_eq(gitlab_rule_for(call->method, call->path)->needs, call->passes_with);
    if (!call->passes_with)
        ck_assert_pstr_eq(gitlab_irreversible_for(call->method, call->path)->needs, call->asks_with);
}
END_TEST

static const char *const foreign[] = {"/forks", "/Forks/", "/generate", "/transfer",
                                      "/security-advisories/GHSA-x/forks"};

START_TEST(making_or_giving_away_a_repository_is_a_write_outside_the_run)
{
    ck_assert_ptr_nonnull(rest_foreign_deed("POST", foreign[_i]));
    ck_assert_ptr_null(rest_foreign_deed("GET", foreign[_i]));
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_call_to_github_needs_what_an_app_would, github);
    add_table_test(tests, a_call_to_gitlab_needs_the_permission_for_what_it_shows_or_changes, gitlab);
    add_table_test(tests, making_or_giving_away_a_repository_is_a_write_outside_the_run, foreign);
}
