/* The filters of `stint log`. */
#include "common/clock.h"
#include "common/repo.h"
#include "common/text.h"
#include "scrubber/commands/log.h"

#include <fnmatch.h>
#include <string.h>

#define COMMIT_DIGITS_LEAST 7
#define SHA1_DIGITS 40
#define SHA256_DIGITS 64

static time_t time_option(const struct command_help *help, const json_t *options, const char *name,
                          const char *hour)
{
    const char *text = option_value(options, name);
    if (!text)
        return 0;
    AUTO_FREE char *dated = xasprintf("%sT%sZ", text, hour);
    time_t when = 0;
    int64_t ago = 0;
    /* Bare digits would pass as seconds, and be meant as a year. */
    if (!text_made_of(text, TEXT_DIGITS) && duration_parse(text, &ago) == 0)
        return time(NULL) - ago;
    if (clock_parse(text, &when) < 0 && clock_parse(dated, &when) < 0)
        options_misuse(help,
                       "--%s is not valid; write 2026-03-01, 2026-03-01T09:00:00Z, or how long ago, as in 2h",
                       name);
    return when > 0 ? when : 1;
}

static json_t *event_patterns(const json_t *options)
{
    json_t *patterns = json_array();
    JSON_EACH (given, json_object_get(options, "event")) {
        AUTO_FREE char *copy = xstrdup(json_string_value(given));
        for (char *rest = copy; rest;)
            json_list_add(patterns, strsep(&rest, ","));
    }
    return patterns;
}

struct log_filter log_filter_from(const struct command_help *help, const json_t *options)
{
    const char *commit = option_value(options, "commit");
    const char *named = option_value(options, "repo");
    struct repo repo = {{0}, {0}};
    if (commit && (!text_made_of(commit, TEXT_HEX "ABCDEF") || strlen(commit) < COMMIT_DIGITS_LEAST))
        options_misuse(help, "--commit is not valid; write %d or more digits of its id", COMMIT_DIGITS_LEAST);
    if (named && repo_parse(named, &repo) < 0)
        options_misuse(help, "--repo is not valid; write OWNER/NAME or HOST/OWNER/NAME");
    return (struct log_filter){
        .run = option_value(options, "run"),
        .commit = commit,
        .since = time_option(help, options, "since", "00:00:00"),
        .until = time_option(help, options, "until", "23:59:59"),
        .events = event_patterns(options),
        .repo = repo,
        .repo_runs = json_object(),
    };
}

static bool is_repo(const struct log_filter *filter, const char *host, const char *path)
{
    return text_equal(path, filter->repo.path) &&
           (!filter->repo.host[0] || !host || text_equal(host, filter->repo.host));
}

static bool concerns_repo(struct log_filter *filter, const json_t *record)
{
    const char *run = json_text_at(record, "run");
    const char *event = json_text_at(record, "event");
    JSON_EACH (text, json_object_get(record, "repos")) {
        struct repo repo;
        if (text_equal(event, "run.start") && json_is_string(text) &&
            repo_parse(json_string_value(text), &repo) == 0 && is_repo(filter, repo.host, repo.path))
            json_object_set_new(filter->repo_runs, run, json_true());
    }
    bool of_run = json_object_get(filter->repo_runs, run);
    if (text_equal(event, "run.end"))
        json_object_del(filter->repo_runs, run);
    const char *named = json_text_or(record, "repo", "");
    return of_run || is_repo(filter, json_text_at(record, "forge"), named) ||
           text_equal(named, repo_format(&filter->repo).text);
}

/* jansson bounds a record's depth. NOLINTNEXTLINE(misc-no-recursion) */
static bool names_commit(json_t *value, const char *commit)
{
    static const char *const others[] = {"prev", "prev_record", "follows", "key", "tree", "*sha256", NULL};
    size_t len = json_string_length(value);
    if (len == SHA1_DIGITS || len == SHA256_DIGITS)
        return strncasecmp(json_string_value(value), commit, strlen(commit)) == 0 &&
               text_made_of(json_string_value(value), TEXT_HEX);
    JSON_EACH (item, value)
        if (names_commit(item, commit))
            return true;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member)
        if (!text_matches_any(key, others) && names_commit(member, commit))
            return true;
    return false;
}

static bool is_wanted_event(const struct log_filter *filter, const char *event)
{
    JSON_EACH (pattern, filter->events)
        if (fnmatch(json_string_value(pattern), event, 0) == 0)
            return true;
    return json_array_size(filter->events) == 0;
}

static bool is_in_time(const struct log_filter *filter, const char *text)
{
    time_t when = 0;
    return (!filter->since && !filter->until) || (clock_parse(text, &when) == 0 && when >= filter->since &&
                                                  (!filter->until || when <= filter->until));
}

static bool may_be_wanted_event(const struct log_filter *filter, const char *line)
{
    JSON_EACH (item, filter->events) {
        const char *pattern = json_string_value(item);
        if (memmem(line, strlen(line), pattern, strcspn(pattern, "*?[\\")))
            return true;
    }
    return json_array_size(filter->events) == 0;
}

bool log_filter_may_pass(const struct log_filter *filter, const char *line)
{
    if (filter->run && !strstr(line, filter->run))
        return false;
    /* The repository's filter learns from the starts and the ends of runs. */
    return (filter->repo.path[0] && strstr(line, "\"run.")) ||
           (may_be_wanted_event(filter, line) && (!filter->commit || strcasestr(line, filter->commit)));
}

bool log_filter_passes(struct log_filter *filter, json_t *record)
{
    /* The repository's comes first, since it learns from each run.start. */
    return (!filter->repo.path[0] || concerns_repo(filter, record)) &&
           (!filter->run || text_after(json_text_at(record, "run"), filter->run)) &&
           is_wanted_event(filter, json_text_at(record, "event")) &&
           is_in_time(filter, json_text_at(record, "time")) &&
           (!filter->commit || names_commit(record, filter->commit));
}

void log_filter_clear(struct log_filter *filter)
{
    json_decref(TAKE(filter->events));
    json_decref(TAKE(filter->repo_runs));
}
