/* `stint log`: prints the log, for people or as JSON, and hands on to its other parts. */
#include "scrubber/commands/log.h"

#include "common/audit.h"
#include "common/log_reader.h"
#include "common/outstanding.h"
#include "common/policy/policy.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FOLLOW_POLL_US 200000
#define SHOWN_BEFORE_FOLDING 10
#define FOLDED_RUNS_MAX 1000

static const struct command_help help = {
    .usage = "log [OPTIONS] | log verify|checkpoint|forward|key|policy",
    .about = "Prints what was started, issued, refused and revoked. Filters add up.\n\n"
             "  verify      check the chain and its signatures\n"
             "  checkpoint  sign the log now\n"
             "  forward     deliver it to audit.forward now\n"
             "  key         print the public key of its checkpoints\n"
             "  policy      show the policy that a run had\n\n"
             "Examples: stint log --repo acme/api --event push,deny --since 2h\n"
             "          stint log --token < leaked.txt",
    .options =
        (const struct option_spec[]){
            {"run", "ID", "only this run; the start of its id is enough"},
            {"event", "NAME,...", "only these events; * stands for any text"},
            {"repo", "[HOST/]OWNER/NAME", "only runs for this repository, and records that name it"},
            {"commit", "ID", "only records that name this commit; 7 digits are enough"},
            {"since", "TIME", "from 2026-03-01, from 2026-03-01T09:00:00Z, or from 2h ago"},
            {"until", "TIME", "up to then; a date counts to its end, in UTC"},
            {"all", NULL, "do not fold a run's many exec and change records"},
            {"follow", NULL, "go on printing new records"},
            {"token", NULL, "trace a token, its SHA-256 or an AWS key id, from stdin"},
            {"suggest", NULL, "print the policy lines that would allow what was refused"},
            {"file", "FILE", "read an exported log instead; - is stdin"},
            OPTION_JSON,
            OPTION_CONFIG,
            {0},
        },
};

struct view {
    struct log_filter *filter;
    bool as_json;
    json_t *counts; /* By run, then by event: the records that can be folded. NULL if none is to be. */
    size_t matched;
    bool searching; /* A sign of progress is up, until the first match. */
};

static void print_folded(struct view *view, const char *run)
{
    const char *event = NULL;
    json_t *count = NULL;
    json_object_foreach (json_object_get(view->counts, run), event, count)
        if (json_integer_value(count) > SHOWN_BEFORE_FOLDING)
            command_print("%20s %s %-9s and %" PRId64 " more; --all shows them", "...", run, event,
                          (int64_t)json_integer_value(count) - SHOWN_BEFORE_FOLDING);
}

static void print_all_folded(struct view *view)
{
    const char *run = NULL;
    json_t *counts = NULL;
    json_object_foreach (view->counts, run, counts)
        print_folded(view, run);
    json_object_clear(view->counts);
}

static bool fold(struct view *view, const json_t *record)
{
    const char *run = json_text_at(record, "run");
    const char *event = json_text_at(record, "event");
    if (text_equal(event, "run.end")) {
        print_folded(view, run);
        json_object_del(view->counts, run);
    }
    if (!text_equal(event, "exec") &&
        !(text_equal(event, "change") && !json_object_get(record, "runs_outside")))
        return false;
    if (json_object_size(view->counts) > FOLDED_RUNS_MAX)
        print_all_folded(view);
    return json_number_add(json_object_made(view->counts, run), event, 1) > SHOWN_BEFORE_FOLDING;
}

static void end_search(struct view *view)
{
    progress_end(&view->searching);
    view->searching = false;
}

static void show(struct view *view, const struct log_reader *reader)
{
    if (!log_filter_may_pass(view->filter, buf_text(&reader->line)))
        return;
    json_auto_t *record = reader->line.full ? NULL : audit_parse(reader->line.data, reader->line.len);
    if (!record)
        say("line %zu of %s is not a record; see `stint log verify`", reader->number, reader->file);
    if (!record || !log_filter_passes(view->filter, record))
        return;
    end_search(view);
    view->matched++;
    if (view->as_json && json_dumpf(record, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) == 0)
        putchar('\n');
    if (!view->as_json && !(view->counts && fold(view, record)))
        log_print_line(record);
}

int log_open_chosen(struct log_reader *reader, const json_t *policy, const json_t *options,
                    struct error *error)
{
    log_close(reader);
    if (option_value(options, "file"))
        return log_open_file(reader, option_value(options, "file"), error);
    const char *log = policy_log_path(policy);
    return log_open(reader, log, error) < 0 && errno != ENOENT ? -1 : 0;
}

static int print_log(const json_t *policy, const json_t *options, struct log_filter *filter,
                     struct error *error)
{
    json_auto_t *counts =
        json_flag_at(options, "all") || json_object_get(options, "event") ? NULL : json_object();
    struct view view = {.filter = filter, .as_json = json_flag_at(options, "json"), .counts = counts};
    AUTO_READER struct log_reader reader = {0};
    outstanding_report(NULL);
    do {
        if (!reader.file && log_open_chosen(&reader, policy, options, error) < 0)
            return -1;
        view.searching = view.matched == 0 && progress_begin("searching the log");
        while (log_next(&reader))
            show(&view, &reader);
        end_search(&view);
        if (log_check(&reader, error) < 0)
            return -1;
    } while (json_flag_at(options, "follow") && fflush(stdout) == 0 && usleep(FOLLOW_POLL_US) == 0);
    print_all_folded(&view);

    if (view.matched == 0 && filter->commit)
        return fail(
            error,
            "no record names that commit; if it came in a push with later ones, try the last of those");
    if (view.matched == 0 && filter->run && !json_object_get(options, "event") && !filter->repo.path[0] &&
        !filter->since && !filter->until)
        return fail(error, "the log has no such run; `stint log` lists them all");
    if (!reader.file)
        say("there is no log yet at %s", reader.log);
    else if (view.matched == 0 && json_object_get(options, "event"))
        say("no record passes these filters; `stint log --all` shows the events that there are");
    return 0;
}

static void check_combination(const json_t *options)
{
    static const char *const with_token[] = {"token", "json", "file", "config", NULL};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach ((json_t *)options, name, value)
        if (json_flag_at(options, "token") && !text_in(name, with_token))
            options_misuse(&help,
                           "--token searches the whole log, and takes only --json, --file and --config");
    if (json_flag_at(options, "token") && text_equal(option_value(options, "file"), "-"))
        options_misuse(&help, "stdin is for the token; name a file, or write --file <(COMMAND)");
    if (json_flag_at(options, "suggest") &&
        (json_flag_at(options, "follow") || json_flag_at(options, "json")))
        options_misuse(&help, "--suggest prints YAML once, and takes neither --follow nor --json");
}

static int read_log(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0])
        options_misuse(&help, json_flag_at(options, "token")
                                  ? "--token reads from stdin, which keeps the token out of your history"
                                  : "unknown word after log");
    check_combination(options);
    CLEANUP(log_filter_clear) struct log_filter filter = log_filter_from(&help, options);
    struct error error;
    if (json_flag_at(options, "suggest"))
        return command_finish(log_suggest(options, &filter, &error), &error);

    json_auto_t *policy = policy_load(option_value(options, "config"), &error);
    int r = !policy                          ? -1
            : json_flag_at(options, "token") ? log_trace_token(policy, options, &error)
                                             : print_log(policy, options, &filter, &error);
    return command_finish(r, &error);
}

/* In `stint log --config FILE verify`, moves the word to the front. */
static void put_word_first(char **argv)
{
    size_t at = text_equal(argv[1], "--config") && argv[2]    ? 3
                : argv[1] && text_after(argv[1], "--config=") ? 2
                                                              : 1;
    char *word = argv[at];
    if (!word || word[0] == '-')
        return;
    memmove(argv + 2, argv + 1, (at - 1) * sizeof(*argv));
    argv[1] = word;
}

int command_log(char **argv)
{
    put_word_first(argv);
    if (text_equal(argv[1], "verify"))
        return hand_to_broker(argv);
    if (text_equal(argv[1], "policy"))
        return command_log_policy(argv + 1);
    if (argv[1] && text_in(argv[1], (const char *const[]){"checkpoint", "forward", "key", NULL}))
        return command_log_task(argv + 1);
    return read_log(argv);
}
