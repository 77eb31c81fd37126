/* `stint log`: prints the log, for people or as JSON. */
#include "common/audit.h"
#include "common/options.h"
#include "common/outstanding.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/commands/log_reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLLOW_POLL_US 200000
#define HASH_SHOWN 12

static const struct command_help help = {
    .usage = "log [--json] [--run ID] [--follow] | log verify",
    .about = "Prints what was started, issued, refused and revoked.\n"
             "verify checks that no record before the last was edited, removed or moved.",
    .options =
        (const struct option_spec[]){
            OPTION_JSON,
            {"run", "ID", "only this run; the start of its id is enough"},
            {"follow", NULL, "go on printing new records"},
            OPTION_CONFIG,
            {0},
        },
};

static void add_field(struct buf *line, const char *key, const json_t *value)
{
    static const char *const left_out[] = {"v",
                                           "seq",
                                           "time",
                                           "prev",
                                           "run",
                                           "event",
                                           "uid",
                                           "policy_sha256",
                                           "granted",
                                           "lent_until",
                                           "issuer_expires_at",
                                           "allowable",
                                           NULL};
    const char *text = json_string_value(value);
    if (text_in(key, left_out) || (json_is_array(value) && json_array_size(value) == 0))
        return;
    buf_printf(line, " %s=", key);
    if (text_equal(key, "withheld")) {
        buf_printf(line, "%zu", json_array_size(value));
    } else if (text && text_ends_with(key, "_sha256")) {
        buf_printf(line, "%.*s", HASH_SHOWN, text);
    } else if (text && text_made_of(text, TEXT_ALNUM "-_./:@")) {
        buf_add_text(line, text);
    } else if (json_add_line(line, value) == 0) {
        buf_truncate(line, line->len - 1);
    }
}

static void print_for_people(json_t *record)
{
    AUTO_BUF struct buf line = BUF(2 * AUDIT_LINE_MAX);
    buf_printf(&line, "%s %s %-9s", json_text_at(record, "time"), json_text_at(record, "run"),
               json_text_at(record, "event"));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (record, key, value)
        add_field(&line, key, value);
    AUTO_FREE char *safe = text_printable(buf_text(&line), line.len);
    puts(safe);
}

/* Returns whether it was printed. */
static bool print_line(const struct log_reader *reader, const json_t *options)
{
    json_auto_t *record = audit_parse(reader->line.data, reader->line.len);
    const char *run = option_value(options, "run");
    if (!record) {
        say("line %zu is not a record; see `stint log verify`", reader->number);
        return false;
    }
    if (run && !text_after(json_text_at(record, "run"), run))
        return false;
    if (!json_flag_at(options, "json"))
        print_for_people(record);
    else if (json_dumpf(record, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) == 0)
        putchar('\n');
    return true;
}

static int print_log(const char *path, const json_t *options, struct error *error)
{
    bool follow = json_flag_at(options, "follow");
    size_t printed = 0;
    CLEANUP(log_close) struct log_reader reader = {0};
    outstanding_report(NULL);
    do {
        if (!reader.file && log_open(&reader, path, error) < 0 && errno != ENOENT)
            return -1;
        while (reader.file && log_next(&reader))
            printed += print_line(&reader, options);
        if (reader.file && ferror(reader.file))
            return fail_errno(error, "cannot read the log %s", path);
    } while (follow && fflush(stdout) == 0 && usleep(FOLLOW_POLL_US) == 0);

    if (printed == 0 && option_value(options, "run"))
        return fail(error, "the log has no such run; `stint log` lists them all");
    if (!reader.file)
        say("there is no log yet at %s", path);
    return 0;
}

int command_log(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    bool verify = text_equal(argv[0], "verify");
    if (argv[verify] || (verify && json_object_size(options) > (option_value(options, "config") != NULL)))
        options_misuse(&help, verify ? "verify checks the whole log, and takes only --config"
                                     : "unknown word after log");

    struct error error;
    json_auto_t *policy = policy_load(option_value(options, "config"), &error);
    const char *path = json_string_value(policy_get(policy, "audit", "path"));
    long result = !policy ? -1 : verify ? log_verify(path, &error) : print_log(path, options, &error);
    return command_finish(result < 0 ? -1 : result > 0, &error);
}
