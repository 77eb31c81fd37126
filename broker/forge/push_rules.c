#include "broker/forge/push_rules.h"

#include "broker/forge/push.h"
#include "common/text.h"

#include <fnmatch.h>
#include <strings.h>

#define BRANCHES "refs/heads/"

/* Branches that commonly deploy; then names that git could take for a tag or for another branch. */
static const char *const kept_branches[] = {
    "release*", "prod*",   "deploy*", "stable*", "staging",   "gh-pages", "gh-readonly-queue/*",
    "head",     "heads/*", "refs/*",  "tags/*",  "remotes/*", "origin/*", NULL};

static bool is_default(const char *head, const char *ref)
{
    if (head[0])
        return strcasecmp(head, ref) == 0;
    /* Where there is no default branch yet, the first of these to be pushed would become it. */
    return strcasecmp(BRANCHES "main", ref) == 0 || strcasecmp(BRANCHES "master", ref) == 0;
}

static bool is_listed(json_t *patterns, const char *ref)
{
    JSON_EACH (pattern, patterns)
        if (fnmatch(json_string_value(pattern), ref, 0) == 0)
            return true;
    return false;
}

/* The list that decides, or NULL. A local list can only close what a service's rules leave open. */
static json_t *list_for(const json_t *loan, const char *ref)
{
    json_t *within = json_object_get(loan, "push_within");
    return within && !is_listed(within, ref) ? within : json_object_get(loan, "push");
}

/* The pattern that keeps a branch, or NULL. */
static const char *kept_as(const char *ref)
{
    AUTO_FREE char *name = xstrdup(text_after(ref, BRANCHES));
    text_lower(name);
    STRV_EACH (pattern, kept_branches)
        if (fnmatch(pattern, name, 0) == 0)
            return pattern;
    return NULL;
}

bool push_ref_is_open(const json_t *loan, const char *head, const char *ref)
{
    if (list_for(loan, ref))
        return is_listed(list_for(loan, ref), ref);
    return text_after(ref, BRANCHES) && !is_default(head, ref) && !kept_as(ref);
}

static void refuse_command(const char *otherwise, json_t *command, const char *rule, const char *cause,
                           const char *instead)
{
    json_object_set_new(command, "rule", json_string(rule));
    json_object_set_new(command, "refusal",
                        json_sprintf("%s (rule %s; %s). %s", cause, rule, otherwise, instead));
}

static void refuse_kept(const char *otherwise, json_t *command)
{
    AUTO_FREE char *cause = xasprintf("names like %s are kept for releases, or are ambiguous",
                                      kept_as(json_text_at(command, "ref")));
    refuse_command(otherwise, command, "push.release-branch", cause,
                   "Push under another name and open a pull request, or ask the user to push");
}

static void refuse_closed(const json_t *loan, const char *head, const char *otherwise, json_t *command)
{
    const char *ref = json_text_at(command, "ref");
    AUTO_BUF struct buf listed = BUF(KIB);
    JSON_EACH (pattern, list_for(loan, ref))
        buf_printf(&listed, "%s%s", listed.len ? " or " : "Push to ", json_string_value(pattern));

    if (list_for(loan, ref))
        refuse_command(otherwise, command, "push.listed", "the grant's push list does not have this ref",
                       listed.len ? listed.data : "Ask the user to push");
    else if (!text_after(ref, BRANCHES))
        refuse_command(otherwise, command, "push.branches-only",
                       "tags and other refs are not pushed from here",
                       "Push branches alone, and ask the user to push this");
    else if (is_default(head, ref))
        refuse_command(otherwise, command, "push.default-branch", "this is the default branch",
                       "Push to a new branch and open a pull request, or ask the user to push");
    else
        refuse_kept(otherwise, command);
}

static const char *change_of(const json_t *command)
{
    if (id_is_none(json_text_at(command, "old")))
        return "create";
    if (id_is_none(json_text_at(command, "new")))
        return "delete";
    bool branch = text_after(json_text_at(command, "ref"), BRANCHES);
    return branch && json_flag_at(command, "fast_forward") ? "fast-forward" : "force";
}

void push_judge(const json_t *loan, const char *head, const char *last, const char *otherwise,
                json_t *command)
{
    const char *change = change_of(command);
    bool deletes = text_equal(change, "delete");
    json_object_set_new(command, "change", json_string(change));
    if (!push_ref_is_open(loan, head, json_text_at(command, "ref")))
        refuse_closed(loan, head, otherwise, command);
    else if (!deletes && !text_equal(change, "force"))
        json_object_set_new(command, "rule",
                            json_string(json_object_get(loan, "push") ? "push.listed" : "push.branch"));
    else if (text_equal(last, json_text_at(command, "old")))
        json_object_set_new(command, "rule", json_string("push.own-branch"));
    else if (deletes)
        refuse_command(otherwise, command, "push.delete",
                       "this workspace did not create this ref, or someone else has pushed to it",
                       "Ask the user to delete it");
    else
        refuse_command(
            otherwise, command, "push.force",
            "this is not proved a fast-forward, and the ref holds work from outside this workspace",
            "Fetch and merge, or push to a new branch");
}
