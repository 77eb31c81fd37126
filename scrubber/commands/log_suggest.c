/*
 * `stint log --suggest`: the policy lines that would allow what was refused. The sandbox chose each name, so
 * a name is suggested only if it parses as one host, repository or ref, and never as a pattern.
 */
#include "common/log_reader.h"
#include "common/network.h"
#include "common/policy/ceiling.h"
#include "common/policy/kind.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/commands/log.h"
#include "scrubber/plan/plan.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define NAMES_MAX 1000
#define REF_MAX 255

struct suggestions {
    const json_t *policy, *network;
    json_t *repos;   /* By open run. */
    json_t *hosts;   /* Counts, by pattern. */
    json_t *grants;  /* Changed ones by their place, and new ones by their repository. */
    json_t *against; /* Counts, by rule: refusals that no line is offered for. */
};

static void count(json_t *counts, const char *key)
{
    if (json_object_get(counts, key) || json_object_size(counts) < NAMES_MAX)
        json_number_add(counts, key, 1);
}

/* Each of these returns whether the refusal is dealt with: by a line, or by the policy as it is now. */
static bool suggest_host(struct suggestions *all, const char *target)
{
    struct endpoint host;
    if (endpoint_parse(target, strlen(target), &host) < 0)
        return false;
    struct endpoint_text pattern = endpoint_format_pattern(&host);
    const char *rule = host.port ? network_allowed_by(all->network, &host) : NULL;
    if (rule ? !text_equal(rule, NETWORK_RULE_ANY) : !host.port && network_allows_name(all->network, &host))
        return true;
    json_auto_t *valid = type_host_pattern.convert(pattern.text, NULL);
    if (!valid || ceiling_against_host(all->policy, pattern.text))
        return false;
    count(all->hosts, pattern.text);
    return true;
}

/* The grant of a loan, as far as it has been changed so far. */
static json_t *grant_of(struct suggestions *all, const json_t *loan)
{
    const char *place = json_text_or(loan, "rule", "");
    JSON_EACH (grant, json_object_get(all->grants, place) ? NULL : json_object_get(all->policy, "grants"))
        if (text_equal(json_text_at(grant, "rule"), place))
            json_object_set_new(all->grants, place, json_deep_copy(grant));
    return json_object_get(all->grants, place);
}

static bool add_to_grant(struct suggestions *all, const json_t *loan, const char *key, const char *name)
{
    json_t *list = json_list_made(grant_of(all, loan), key);
    if (json_array_size(list) < NAMES_MAX)
        json_list_add(list, name);
    return true;
}

static bool suggest_ref(struct suggestions *all, const json_t *loan, const json_t *record)
{
    const char *ref = json_text_or(record, "ref", "");
    const char *change = json_text_at(record, "change");
    /* A list where there was none would close every other branch. */
    if (!json_object_get(loan, "push") ||
        !(text_equal(change, "create") || text_equal(change, "fast-forward")) || !text_after(ref, "refs/") ||
        !text_made_of(ref, TEXT_ALNUM "/-_.+@") || strlen(ref) > REF_MAX)
        return false;
    JSON_EACH (pattern, json_object_get(loan, "push"))
        if (fnmatch(json_string_value(pattern), ref, 0) == 0)
            return true;
    return add_to_grant(all, loan, "push", ref);
}

/* The gateway's reason quotes what is lacking, as in "contents: write". */
static bool suggest_permission(struct suggestions *all, const json_t *loan, const char *reason)
{
    char name[65];
    char level[6];
    const char *quote = strchr(reason, '"');
    if (!quote || sscanf(quote, "\"%64[a-z_]: %5[a-z]\"", name, level) != 2 || permission_rank(level) == 0)
        return false;
    if (loan_permits(loan, name, level))
        return true;
    json_t *grant = grant_of(all, loan);
    if (!loan_permits(grant, name, level))
        json_object_set_new(json_object_made(grant, "permissions"), name, json_string(level));
    return true;
}

static bool suggest_grant(struct suggestions *all, const struct repo *repo)
{
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(all->policy, "providers"), name, settings)
        if (text_equal(provider_forge_host(settings), repo->host) &&
            json_object_size(all->grants) < NAMES_MAX)
            return json_object_set_new(all->grants, repo_format(repo).text,
                                       json_pack("{ss s[s]}", "provider", name, "repos", repo->path)) == 0;
    return false;
}

static const json_t *loan_for(const struct suggestions *all, const json_t *loans, const char *text)
{
    struct repo repo;
    int index = !text || repo_parse(text, &repo) < 0 ? -1 : loans_find(all->policy, loans, &repo);
    return index < 0 ? NULL : json_array_get(loans, (size_t)index);
}

static bool suggest_for_repo(struct suggestions *all, const json_t *record)
{
    const json_t *repos = json_object_get(all->repos, json_text_at(record, "run"));
    const char *first = json_string_value(json_array_get(repos, 0));
    struct repo repo;
    /* A refused request names no forge. */
    if (!first || repo_parse(first, &repo) < 0)
        return false;
    AUTO_FREE char *host = xstrdup(json_text_or(record, "forge", repo.host));
    if (repo_from_parts(host, json_text_or(record, "repo", ""), &repo) < 0)
        return false;
    json_auto_t *loans = loans_for(all->policy, repos);
    const json_t *loan = loan_for(all, loans, repo_format(&repo).text);
    const json_t *first_loan = loan_for(all, loans, first);
    bool own = json_list_has(repos, repo_format(&repo).text);
    const char *rule = json_text_at(record, "rule");

    if (text_equal(json_text_at(record, "what"), "credential"))
        return loan || (own ? suggest_grant(all, &repo)
                            : text_equal(json_text_at(first_loan, "host"), repo.host) &&
                                  add_to_grant(all, first_loan, "also_read", repo.path));
    if (!own || !loan)
        return false;
    return text_equal(rule, "push.listed")
               ? suggest_ref(all, loan, record)
               : text_equal(rule, "grant.permissions") &&
                     suggest_permission(all, loan, json_text_or(record, "reason", ""));
}

static void consider(struct suggestions *all, struct log_filter *filter, json_t *record)
{
    const char *event = json_text_at(record, "event");
    if (text_equal(event, "run.start"))
        json_object_set(all->repos, json_text_at(record, "run"), json_object_get(record, "repos"));
    if (text_equal(event, "run.end"))
        json_object_del(all->repos, json_text_at(record, "run"));
    if (!log_filter_passes(filter, record) || !text_equal(event, "deny"))
        return;
    if (!(json_flag_at(record, "allowable") ? suggest_host(all, json_text_or(record, "target", ""))
                                            : suggest_for_repo(all, record)))
        count(all->against, json_text_or(record, "rule", json_text_or(record, "what", "")));
}

/* In ASCII, since YAML has line ends that JSON lacks. JSON's strings and lists are YAML's too. */
static char *quoted(const json_t *value)
{
    return json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
}

static void print_key(const char *lead, const json_t *grant, const char *key)
{
    AUTO_FREE char *value = quoted(json_object_get(grant, key));
    if (value)
        printf("%s%s: %s\n", lead, key, value);
}

static void print_grant(const struct suggestions *all, const json_t *grant)
{
    AUTO_FREE char *place = quoted(json_object_get(grant, "rule"));
    printf("  # %s%s\n", place ? "In place of " : "A new grant, which only reads", place ? place : "");
    print_key("  - ", grant, "provider");
    print_key("    ", grant, "repos");
    print_key("    ", grant, "ttl");
    const json_t *settings = policy_get(all->policy, "providers", json_text_at(grant, "provider"));
    for (const struct field *field = provider_kind_of(settings)->grant_fields; field->name; field++)
        print_key("    ", grant, field->name);
}

static void print_counts(const char *lead, json_t *counts)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (counts, key, value) {
        json_auto_t *name = json_string(key);
        AUTO_FREE char *text = quoted(name);
        size_t times = (size_t)json_integer_value(value);
        printf("%s%s  # %zu refusal%s\n", lead, text, times, text_plural(times));
    }
}

static void print_all(const struct suggestions *all)
{
    puts("# A sandbox chose these names. Take only the lines for what it should have.\nversion: 1");
    if (json_object_size(all->hosts) > 0)
        puts("network:\n  allow:");
    print_counts("    - ", all->hosts);
    if (json_object_size(all->grants) > 0)
        puts("grants:");
    const char *key = NULL;
    json_t *grant = NULL;
    json_object_foreach (all->grants, key, grant)
        print_grant(all, grant);
    if (json_object_size(all->against) > 0)
        puts("# No line is offered against these rules; `stint log --event deny` gives their reasons:");
    print_counts("#   ", all->against);
    if (json_object_size(all->hosts) == NAMES_MAX)
        say("only the first %d hosts are shown; narrow it with --run or --since", NAMES_MAX);
    if (json_object_size(all->hosts) + json_object_size(all->grants) == 0)
        say("there is nothing to suggest");
}

int log_suggest(json_t *options, struct log_filter *filter, struct error *error)
{
    CLEANUP(plan_clear) struct plan plan = {0};
    AUTO_READER struct log_reader reader = {0};
    if (plan_make_rules(&plan, json_incref(options), error) < 0 ||
        log_open_chosen(&reader, plan.policy, options, error) < 0)
        return -1;
    json_auto_t *parts = json_object();
    struct suggestions all = {plan.policy,
                              plan.network,
                              json_object_made(parts, "repos"),
                              json_object_made(parts, "hosts"),
                              json_object_made(parts, "grants"),
                              json_object_made(parts, "against")};
    bool began = progress_begin("searching the log");
    for (json_t *record = NULL; (record = log_next_record(&reader, filter->run)); json_decref(record))
        consider(&all, filter, record);
    progress_end(&began);
    if (log_check(&reader, error) < 0)
        return -1;
    print_all(&all);
    return 0;
}
