#include "broker/forge/gitlab_rules.h"

#include "broker/forge/terms.h"
#include "common/text.h"

/*
 * Paths are as in rest_rules.c. A token's scopes cover a whole project, so the rows for reads bind it too.
 *
 * No row is an exception to a wider one that passes: a suffix such as ".json" would get around it. Links
 * between issues and merge requests are left out, since they lead into other projects, and so is merge_ref,
 * a GET that writes a ref.
 */
/* clang-format off */
static const struct rest_rule rules[] = {
    {READ, "",                                                                    "metadata",       "reading"},
    {READ, "/releases/**",                                                        "contents",       "reading contents"},
    {READ, "/repository/{blobs,branches,files,tags}/**",                          "contents",       "reading contents"},
    {READ, "/repository/{changelog,compare,contributors,merge_base,tree}",        "contents",       "reading contents"},
    {READ, "/repository/{archive,archive.tar,archive.tar.gz,archive.zip}",        "contents",       "reading contents"},
    {READ, "/repository/archive.tar.bz2",                                         "contents",       "reading contents"},
    {READ, "/repository/commits",                                                 "contents",       "reading contents"},
    {READ, "/repository/commits/*",                                               "contents",       "reading contents"},
    {READ, "/repository/commits/*/{diff,refs,sequence,signature}",                "contents",       "reading contents"},
    {READ, "/repository/commits/*/{comments,discussions}/**",                     "contents",       "reading contents"},
    {READ, "/merge_requests",                                                     "pull_requests",  "reading merge requests"},
    {READ, "/merge_requests/#",                                                   "pull_requests",  "reading merge requests"},
    {READ, "/merge_requests/#/{changes,diffs,raw_diffs,versions}/**",             "pull_requests",  "reading merge requests"},
    {READ, "/merge_requests/#/{commits,context_commits}",                         "pull_requests",  "reading merge requests"},
    {READ, "/merge_requests/#/{discussions,draft_notes,notes}/**",                "pull_requests",  "reading merge requests"},
    {READ, "/merge_requests/#/{approval_rules,approval_state,approvals}/**",      "pull_requests",  "reading merge requests"},
    {READ, "/merge_requests/#/{award_emoji,participants,reviewers}/**",           "pull_requests",  "reading merge requests"},
    {READ, "/merge_requests/#/{resource_label_events,resource_state_events}/**",  "pull_requests",  "reading merge requests"},
    {READ, "/merge_requests/#/{resource_milestone_events,time_stats}/**",         "pull_requests",  "reading merge requests"},
    {READ, "/milestones/#/merge_requests",                                        "pull_requests",  "reading merge requests"},
    {READ, "/repository/commits/*/merge_requests",                                "pull_requests",  "reading merge requests"},
    {READ, "/issues",                                                             "issues",         "reading issues"},
    {READ, "/issues/#",                                                           "issues",         "reading issues"},
    {READ, "/issues/#/{award_emoji,discussions,notes,participants}/**",           "issues",         "reading issues"},
    {READ, "/issues/#/{resource_label_events,resource_state_events}/**",          "issues",         "reading issues"},
    {READ, "/issues/#/{resource_milestone_events,time_stats}/**",                 "issues",         "reading issues"},
    {READ, "/issues/#/{resource_iteration_events,resource_weight_events}/**",     "issues",         "reading issues"},
    {READ, "/milestones/#/issues",                                                "issues",         "reading issues"},
    {READ, "/{labels,milestones}",                                                EITHER,           "reading labels"},
    {READ, "/{labels,milestones}/*",                                              EITHER,           "reading labels"},
    {READ, "/{jobs,pipelines}",                                                   "actions",        "reading pipelines"},
    {READ, "/{jobs,pipelines}/#",                                                 "actions",        "reading pipelines"},
    {READ, "/jobs/#/trace",                                                       "actions",        "reading pipelines"},
    {READ, "/pipelines/latest",                                                   "actions",        "reading pipelines"},
    {READ, "/pipelines/#/{bridges,jobs,trigger_jobs}",                            "actions",        "reading pipelines"},
    {READ, "/pipelines/#/{test_report,test_report_summary}",                      "actions",        "reading pipelines"},
    {READ, "/merge_requests/#/pipelines",                                         "actions",        "reading pipelines"},
    {READ, "/repository/commits/*/statuses",                                      "actions",        "reading pipelines"},
    {READ, "/{issues,merge_requests}/**",                                         OTHERWISE,        "reading linked items"},
    {READ, "/**",                                                                 OTHERWISE,        "reading settings or variables"},

    /* Can be undone. */
    {"POST", "/merge_requests",                                                   "pull_requests",  "opening a merge request"},
    {"PUT",  "/merge_requests/#",                                                 "pull_requests",  "editing a merge request"},
    {"POST", "/merge_requests/#/notes",                                           "pull_requests",  "commenting"},
    {"POST", "/merge_requests/#/discussions/*/notes",                             "pull_requests",  "commenting"},
    {"PUT",  "/merge_requests/#/notes/#",                                         "pull_requests",  "editing a comment"},
    {"POST", "/issues",                                                           "issues",         "opening an issue"},
    {"PUT",  "/issues/#",                                                         "issues",         "editing an issue"},
    {"POST", "/issues/#/notes",                                                   "issues",         "commenting"},
    {"PUT",  "/issues/#/notes/#",                                                 "issues",         "editing a comment"},
};

/* What cannot be undone, with the permission that it needs beside a yes. */
static const struct rest_rule irreversible[] = {
    {WRITE, "/merge_requests/#/approve",                                          "pull_requests",  "approving or merging"},
    {WRITE, "/merge_requests/#/merge",                                            "contents",       "approving or merging"},
    {WRITE, "/merge_requests/#/rebase",                                           "contents",       "rewriting a branch"},
    {WRITE, "/repository/{branches,changelog,commits,merged_branches,tags}",      "contents",       "writing contents or refs"},
    {WRITE, "/repository/{branches,files,submodules,tags}/*",                     "contents",       "writing contents or refs"},
    {WRITE, "/repository/commits/*/{cherry_pick,revert}",                         "contents",       "writing contents or refs"},
    {WRITE, "/repository/commits/*/{comments,discussions}/**",                    "contents",       "writing contents or refs"},
    {WRITE, "/releases/**",                                                       "contents",       "changing releases"},
    {WRITE, "/{jobs,pipeline,pipelines,trigger}/**",                              "actions",        "starting or changing pipelines"},
    {WRITE, "/**",                                                                "administration", "a call that is not listed"},
};
/* clang-format on */

static const char *const fields[] = {
    /* Texts */
    "body", "description", "title",
    /* Issues and merge requests */
    "add_labels", "assignee_id", "assignee_ids", "due_date", "labels", "milestone_id", "remove_labels",
    "remove_source_branch", "reviewer_ids", "source_branch", "squash", "state_event", "target_branch", NULL};

const struct rest_rule *gitlab_rule_for(const char *method, const char *path)
{
    return rest_rule_among(rules, ARRAY_SIZE(rules), method, path);
}

const struct rest_rule *gitlab_irreversible_for(const char *method, const char *path)
{
    return rest_rule_among(irreversible, ARRAY_SIZE(irreversible), method, path);
}

bool gitlab_field_is_listed(const char *name)
{
    return text_in(name, fields);
}
