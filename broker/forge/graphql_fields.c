#include "broker/forge/graphql_fields.h"

#include "broker/forge/terms.h"
#include "common/text.h"

#include <string.h>

/* clang-format off */
static const struct graphql_mutation mutations[] = {
    /* Can be undone. */
    {"createPullRequest",             "repositoryId",  "pull_requests", "opening a pull request"},
    {"updatePullRequest",             "pullRequestId", "pull_requests", "editing a pull request"},
    {"closePullRequest",              "pullRequestId", "pull_requests", "editing a pull request"},
    {"reopenPullRequest",             "pullRequestId", "pull_requests", "editing a pull request"},
    {"markPullRequestReadyForReview", "pullRequestId", "pull_requests", "editing a pull request"},
    {"convertPullRequestToDraft",     "pullRequestId", "pull_requests", "editing a pull request"},
    {"requestReviews",                "pullRequestId", "pull_requests", "editing a pull request"},
    {"requestReviewsByLogin",         "pullRequestId", "pull_requests", "editing a pull request"},
    {"createIssue",                   "repositoryId",  "issues",        "opening an issue"},
    {"updateIssue",                   "id",            "issues",        "editing an issue"},
    {"closeIssue",                    "issueId",       "issues",        "editing an issue"},
    {"reopenIssue",                   "issueId",       "issues",        "editing an issue"},
    {"addLabelsToLabelable",          "labelableId",   EITHER,          "editing an issue"},
    {"removeLabelsFromLabelable",     "labelableId",   EITHER,          "editing an issue"},
    {"addAssigneesToAssignable",      "assignableId",  EITHER,          "editing an issue"},
    {"removeAssigneesFromAssignable", "assignableId",  EITHER,          "editing an issue"},
    {"replaceActorsForAssignable",    "assignableId",  EITHER,          "editing an issue"},
    {"addComment",                    "subjectId",     EITHER,          "commenting"},
    {"updateIssueComment",            "id",            EITHER,          "editing a comment"},
    {"addPullRequestReviewThreadReply", "pullRequestReviewThreadId", "pull_requests", "commenting"},
    {"updatePullRequestReviewComment", "pullRequestReviewCommentId", "pull_requests", "editing a comment"},
};

/* What cannot be undone, with the permission that it needs beside a yes. */
static const struct graphql_mutation irreversible[] = {
    {"addPullRequestReview",          "pullRequestId", "pull_requests", "reviewing or approving"},
    {"submitPullRequestReview",       "pullRequestId", "pull_requests", "reviewing or approving"},
    {"mergePullRequest",              "pullRequestId", "contents",      "merging"},
    {"enablePullRequestAutoMerge",    "pullRequestId", "contents",      "merging"},
    {"mergeBranch",                   "repositoryId",  "contents",      "merging"},
    {"createRef",                     "repositoryId",  "contents",      "making, moving or deleting a ref"},
    {"updateRef",                     "refId",         "contents",      "making, moving or deleting a ref"},
    {"updateRefs",                    "repositoryId",  "contents",      "making, moving or deleting a ref"},
    {"deleteRef",                     "refId",         "contents",      "making, moving or deleting a ref"},
    {"createCommitOnBranch",          NULL,            "contents",      "writing contents"},
};

/* What writes outside the run's repositories, whatever its arguments. No yes lets it pass. */
static const char *const foreign[] = {"createRepository", "cloneTemplateRepository", NULL};

static const struct graphql_mutation unlisted = {"", NULL, NULL, "a mutation that is not listed"};

#define NAMED "id databaseId login name slug url "
#define DISCUSSED "author:person assignees:person assignedActors:person comments:comment labels:label " \
                  "milestone:label reactionGroups:reactions repository:named projectCards:project " \
                  "projectItems:project "
#define ISSUE_LINKS "issueType:plain subIssuesSummary:plain parent:linked subIssues:linked " \
                    "blockedBy:linked blocking:linked closedByPullRequestsReferences:linked"

/*
 * What a personal token may read. No path leads from the repository to another's content: where the schema has
 * one, it ends at a place that shows names and titles alone. A connection is at the same place as its nodes.
 */
static const struct graphql_place places[] = {
    {"query", false, NULL, "",
     "viewer:person user:person organization:person rateLimit:plain __type:schema __schema:schema"},
    {"result", false, NULL, "clientMutationId",
     "pullRequest:pull issue:issue commentEdge:comment issueComment:comment comment:comment "
     "pullRequestReviewComment:comment"},
    {"repository", true, NULL,
     NAMED "nameWithOwner description homepageUrl sshUrl createdAt updatedAt pushedAt isArchived isEmpty isFork "
     "isPrivate isTemplate visibility viewerPermission hasIssuesEnabled hasProjectsEnabled hasWikiEnabled "
     "hasDiscussionsEnabled mergeCommitAllowed rebaseMergeAllowed squashMergeAllowed autoMergeAllowed "
     "deleteBranchOnMerge forkCount stargazerCount",
     "owner:person parent:named defaultBranchRef:ref ref:ref pullRequest:pull pullRequests:pull issue:issue "
     "issues:issue issueOrPullRequest:item label:label labels:label milestone:label milestones:label "
     "assignableUsers:person suggestedActors:person issueTemplates:plain pullRequestTemplates:plain "
     "release:release releases:release latestRelease:release languages:plain primaryLanguage:plain "
     "licenseInfo:plain"},
    {"pull", true, "pull_requests", "*",
     DISCUSSED "mergedBy:person headRepository:named headRepositoryOwner:person baseRepository:named baseRef:ref "
     "commits:commit mergeCommit:commit potentialMergeCommit:commit files:plain reviews:comment "
     "latestReviews:comment reviewThreads:comment reviewRequests:request autoMergeRequest:request "
     "statusCheckRollup:check closingIssuesReferences:linked"},
    {"issue", true, "issues", "*", DISCUSSED ISSUE_LINKS},
    {"item", true, "issues", "*", DISCUSSED ISSUE_LINKS},
    {"comment", true, EITHER, "*", "author:person comments:comment commit:commit reactionGroups:reactions"},
    {"label", true, NULL, "*", ""},
    {"ref", false, NULL, "id name prefix", "branchProtectionRule:plain"},
    {"release", false, "contents", "*", "author:person"},
    /* Not tarballUrl or zipballUrl, which are signed and open the whole tree. */
    {"commit", false, NULL,
     "id oid abbreviatedOid url message messageHeadline messageBody authoredDate committedDate additions "
     "deletions",
     "commit:commit authors:signature statusCheckRollup:check"},
    {"signature", false, NULL, "name email date", "user:person"},
    {"check", false, NULL, "*",
     "contexts:check checkSuite:check workflowRun:check workflow:check checkRunCountsByState:plain "
     "statusContextCountsByState:plain"},
    {"request", false, NULL, "*", "requestedReviewer:person enabledBy:person"},
    {"reactions", false, NULL, "content", "users:person reactors:person"},
    {"person", false, NULL, NAMED, "organization:person team:person teams:person"},
    {"named", false, NULL,
     NAMED "nameWithOwner description sshUrl viewerPermission hasIssuesEnabled hasWikiEnabled isPrivate",
     "owner:person defaultBranchRef:plain"},
    {"linked", false, NULL, "id number title url state", "repository:named"},
    {"project", false, NULL, "id name title optionId", "project:project column:project fieldValueByName:project"},
    {"plain", false, NULL, "*", ""},
    {"schema", false, NULL, "*",
     "fields:schema inputFields:schema enumValues:schema args:schema type:schema ofType:schema"},
};
/* clang-format on */

static const struct graphql_mutation *find_mutation(const struct graphql_mutation *table, size_t count,
                                                    const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(table[i].name, name))
            return &table[i];
    return NULL;
}

bool graphql_mutation_is_foreign(const char *name)
{
    return text_in(name, foreign);
}

bool graphql_mutation_is_reversible(const char *name)
{
    return find_mutation(mutations, ARRAY_SIZE(mutations), name);
}

const struct graphql_mutation *graphql_mutation_named(const char *name)
{
    const struct graphql_mutation *mutation = find_mutation(mutations, ARRAY_SIZE(mutations), name);
    if (!mutation)
        mutation = find_mutation(irreversible, ARRAY_SIZE(irreversible), name);
    return mutation ? mutation : &unlisted;
}

const struct graphql_place *graphql_place_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(places); i++)
        if (text_equal(places[i].name, name))
            return &places[i];
    return NULL;
}

/* What follows `word` in a blank-separated list, if one of the characters in `ends` does. */
static const char *find_word(const char *list, const char *word, const char *ends)
{
    for (const char *at = list; *at; at += strspn(at, " ")) {
        const char *rest = text_after(at, word);
        if (rest && rest == at + strcspn(at, ends))
            return rest;
        at += strcspn(at, " ");
    }
    return NULL;
}

const struct graphql_place *graphql_place_after(const struct graphql_place *place, const char *field)
{
    static const char *const connection[] = {"nodes", "edges", "node", NULL};
    /* At the top, "node" and "nodes" take any id. */
    if (text_in(field, connection) && place != graphql_place_named("query"))
        return place;
    const char *colon = find_word(place->edges, field, ":");
    AUTO_FREE char *name = colon ? xstrndup(colon + 1, strcspn(colon + 1, " ")) : NULL;
    return graphql_place_named(text_equal(field, "pageInfo") ? "plain" : name);
}

bool graphql_scalar_is_listed(const struct graphql_place *place, const char *field)
{
    return text_equal(place->scalars, "*") || find_word("__typename totalCount cursor", field, " ") ||
           find_word(place->scalars, field, " ");
}
