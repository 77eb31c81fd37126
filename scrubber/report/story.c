#include "scrubber/report/story.h"

#include "common/io.h"
#include "common/live_runs.h"
#include "common/log_chain.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/report/gather.h"
#include "scrubber/report/phrase.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define DIFF_MAX (17 * MIB)

const struct part_kind part_kinds[PART_COUNT] = {
    [PART_CHAIN] = {"chain", "The log was altered", 2, LANE_NONE, true},
    [PART_UNREVOKED] = {"unrevoked", "Credentials that were not revoked", 200, LANE_NONE, true},
    [PART_REFUSED] = {"refusals", "Refused requests", 500, LANE_REFUSALS, true},
    [PART_REFUSED_HOSTS] = {"refused_hosts", "Refused hosts", 300, LANE_REFUSALS, true},
    [PART_SECRETS] = {"secrets", "Commands that look for secrets", 200, LANE_HINTS},
    [PART_SEARCHES] = {"searches", "Commands that search the home or the machine", 100, LANE_HINTS},
    [PART_ENVIRONMENT] = {"environment", "Commands that read the environment", 100, LANE_HINTS},
    [PART_AGENTS] = {"agents", "Agents started with their confirmations off", 100, LANE_HINTS},
    [PART_APPROVALS] = {"approvals", "Approvals", 300, LANE_APPROVALS},
    [PART_FLAGGED] = {"flagged", "Changed files that could run outside", 300},
    [PART_KEEPER] = {"guarded", "Files that stint had to guard", 200},
    [PART_INTERVENTIONS] = {"interventions", "What a person changed meanwhile", 50},
    [PART_GAPS] = {"gaps", "Gaps in the record", 50},
    [PART_CREDENTIALS] = {"credentials", "Credentials", 300, LANE_CREDENTIALS},
    [PART_WRITES] = {"writes", "Writes", 500, LANE_WRITES},
    [PART_FILES] = {"files", "Files", 2000},
    [PART_CONNECTIONS] = {"connections", "Connections", 1100, LANE_CONNECTIONS},
    [PART_REQUESTS] = {"requests", "Other requests", 500, LANE_CONNECTIONS},
    [PART_COMMANDS] = {"commands", "Commands", 5000, LANE_COMMANDS},
    [PART_NOTES] = {"notes", "The agent's own word", 500},
    [PART_OTHER] = {"other", "Other records", 100},
};

void story_clear(struct story *story)
{
    json_t *values[] = {story->start,    story->end,       story->changes,  story->transcript,
                        story->programs, story->unrevoked, story->meanwhile};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        json_decref(values[i]);
    for (size_t i = 0; i < PART_COUNT; i++)
        shelf_clear(&story->parts[i]);
    hints_clear(&story->hints);
    buf_clear(&story->diff);
    free(story->run);
    free(story->integrity);
    free(story->folder);
    *story = (struct story){0};
}

static void begin(struct story *story, const char *run)
{
    story->run = xstrdup(run);
    story->programs = json_object();
    story->unrevoked = json_object();
    story->meanwhile = json_array();
    story->slot_seconds = 1;
    story->diff = BUF(DIFF_MAX);
    for (size_t i = 0; i < PART_COUNT; i++)
        shelf_init(&story->parts[i], part_kinds[i].max);
    hints_init(&story->hints);
}

/* A command outside a run has an id of its own, and the log's upkeep borrows one. */
static bool is_of_a_run(const json_t *record)
{
    static const char *const others[] = {"allow", "pin", "trust", NULL};
    const char *event = json_text_at(record, "event");
    return !text_after(event, "log.") && !text_in(event, others);
}

static int take(struct story *story, json_t *record, size_t bytes, const char *prefix, struct error *error)
{
    const char *run = json_text_at(record, "run");
    if (!text_after(run, prefix) || !is_of_a_run(record)) {
        if (story->run)
            gather_foreign(story, record);
        return 0;
    }
    if (!story->run)
        begin(story, run);
    if (!text_equal(run, story->run))
        return fail(error, "both %.40s and %.40s start with %.40s; give more of the id", story->run, run,
                    prefix);
    gather_record(story, record, bytes);
    return 0;
}

/* NULL if there is none. Whatever is wrong with the log, the pass that follows meets it too. */
static char *latest_run(const char *log)
{
    AUTO_READER struct log_reader reader = {0};
    struct error ignored;
    char *latest = NULL;
    if (log_open(&reader, log, &ignored) < 0)
        return NULL;
    for (json_t *start = NULL; (start = log_next_event(&reader, "run.start")); json_decref(start)) {
        free(latest);
        latest = xstrdup(json_text_at(start, "run"));
    }
    return latest;
}

static void note_integrity(struct story *story, const struct log_chain *chain)
{
    if (chain->findings > 0) {
        gather_finding(story, PART_CHAIN, "%s", chain->first_finding.text);
        story->integrity = xasprintf("BROKEN: %ld finding%s, which `stint log verify` lists", chain->findings,
                                     text_plural((size_t)chain->findings));
    } else if (json_number_at(chain->checkpoint, "seq") > story->last_seq) {
        story->integrity =
            xstrdup("unbroken, and a checkpoint follows; `stint log verify` checks its signature");
    } else {
        story->integrity = xstrdup("unbroken; no signed checkpoint follows this run yet");
    }
}

static bool is_file_name(const char *name)
{
    return text_made_of(name, TEXT_ALNUM "-_.") && name[0] != '.';
}

static void read_diff(struct story *story)
{
    const char *name = json_text_at(story->changes, "file");
    if (!name)
        return;
    AUTO_FREE char *path = path_join(story->folder, name);
    errno = EINVAL;
    if (!is_file_name(name) || !is_file_name(story->run) || read_file(AT_FDCWD, path, &story->diff) < 0)
        gather_finding(story, PART_GAPS, "the diff cannot be read: %s", strerror(errno));
    else if (!text_equal(digest_of(story->diff.data, story->diff.len).hex,
                         json_text_at(story->changes, "sha256")))
        gather_finding(story, PART_CHAIN, "%s is not the diff on record, and is left out", name);
    else
        return;
    buf_clear(&story->diff);
}

static bool is_live(const char *run)
{
    struct error ignored;
    AUTO_CLOSE int folder = control_folder_open(&ignored);
    json_auto_t *runs = folder < 0 ? NULL : live_runs_list(folder);
    JSON_EACH (facts, runs)
        if (text_equal(json_text_at(facts, "run"), run))
            return true;
    return false;
}

int story_read(struct story *story, const char *log, const char *prefix, struct error *error)
{
    AUTO_FREE char *wanted = prefix ? xstrdup(prefix) : latest_run(log);
    AUTO_READER struct log_reader reader = {0};
    AUTO_CHAIN struct log_chain chain = LOG_CHAIN;
    if (log_chain_open(&chain, &reader, log, error) < 0)
        return errno == ENOENT ? fail(error, "there is no log yet at %s; `stint run` starts one", log) : -1;
    chain.wanted = wanted;
    for (json_t *next = NULL; (next = log_chain_next(&chain, &reader));) {
        json_auto_t *record = next;
        if (!wanted)
            continue;
        if (take(story, record, reader.line.len, wanted, error) < 0)
            return -1;
        /* Others' records matter only while the run lasts. */
        chain.wanted = story->run && !story->end ? NULL : wanted;
    }
    if (log_check(&reader, error) < 0)
        return -1;
    if (!story->run)
        return fail(error, "the log has no %srun%s", prefix ? "such " : "",
                    chain.findings ? ", and it was altered; see `stint log verify`"
                                   : "; `stint log` shows what it has");

    story->folder = audit_run_folder(&(struct audit){log, story->run});
    story->live = !story->end && is_live(story->run);
    note_integrity(story, &chain);
    read_diff(story);
    gather_finish(story);
    for (size_t i = 0; i < PART_COUNT; i++)
        JSON_EACH (item, story->parts[i].items)
            phrase_item(item);
    return 0;
}
