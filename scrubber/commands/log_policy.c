/* `stint log policy`: the policy that a run had. */
#include "common/digest.h"
#include "common/io.h"
#include "common/log_files.h"
#include "common/log_reader.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/commands/log.h"
#include "scrubber/policy_snapshot.h"

#include <fcntl.h>

static const struct command_help help = {
    .usage = "log policy [RUN]",
    .about =
        "Prints, as JSON, the policy that a run had: its files, flags, profiles and allowed hosts, merged\n"
        "and without secrets. By default the latest run; the start of an id is enough.\n\n"
        "Example: diff <(stint log policy 3f2a) <(stint log policy)",
    .options = (const struct option_spec[]){OPTION_JSON, OPTION_CONFIG, {0}},
};

static json_t *find_start(const char *log, const char *run, struct error *error)
{
    AUTO_READER struct log_reader reader = {0};
    if (log_open(&reader, log, error) < 0)
        return NULL;
    json_auto_t *found = NULL;
    for (;;) {
        json_auto_t *record = log_next_event(&reader, "run.start");
        if (!record)
            break;
        if (run && !text_after(json_text_at(record, "run"), run))
            continue;
        if (run && found) {
            error_set(error, "more than one run's id starts so; give more of it");
            return NULL;
        }
        json_decref(found);
        found = TAKE(record);
    }
    error_set(error, "the log has no such run; `stint log --event run.start` lists them all");
    return log_check(&reader, error) < 0 ? NULL : TAKE(found);
}

static int print_policy(const char *log, const char *run, struct error *error)
{
    json_auto_t *start = find_start(log, run, error);
    if (!start)
        return -1;
    const char *hash = json_text_or(start, "policy_sha256", "");
    AUTO_FREE char *name = xasprintf(LOG_POLICIES "/%s.json", text_made_of(hash, TEXT_ALNUM) ? hash : "");
    AUTO_FREE char *path = log_file(log, name);
    AUTO_BUF struct buf text = BUF(POLICY_SNAPSHOT_MAX);
    if (read_file(AT_FDCWD, path, &text) < 0)
        return fail_errno(error, "cannot read that run's policy, %s", path);
    json_auto_t *snapshot = json_parse_object(buf_text(&text), text.len);
    if (!snapshot || !text_equal(digest_of(text.data, text.len).hex, hash))
        return fail(error, "%s was changed: its hash is not the one in the run's record", path);
    command_print_json(snapshot);
    return 0;
}

int command_log_policy(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0] && argv[1])
        options_misuse(&help, "name one run at most");
    struct error error;
    json_auto_t *policy = policy_load(option_value(options, "config"), &error);
    const char *log = policy_log_path(policy);
    return command_finish(policy ? print_policy(log, argv[0], &error) : -1, &error);
}
