/* `stint ps`: the live runs, and what they hold. */
#include "common/clock.h"
#include "common/live_runs.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/control_client.h"

static const struct command_help help = {
    .usage = "ps [--json]",
    .about = "Shows your live runs: what each can borrow, what it holds now, and what it is waiting for.\n\n"
             "Example: stint ps --json | jq -r '.[].leases[].token_sha256'",
    .options = (const struct option_spec[]){OPTION_JSON, {0}},
};

static void add_status(int folder, json_t *run)
{
    json_auto_t *status = NULL;
    struct error error;
    if (control_call(folder, json_text_at(run, "run"), &(struct control_call){.operation = "run.status"},
                     &status, &error) < 0)
        json_object_set_new(run, "error", json_printable(error.text));
    json_object_update_missing(run, status);
    json_object_update_missing_new(
        run, json_pack("{s[] si s[] sb}", "leases", "lease_count", 0, "waiting", "cut_off", false));
    json_object_set_new(run, "started",
                        json_string(clock_format(json_number_at(run, "started_ms") / MS_PER_S).text));
    json_object_del(run, "started_ms");
    json_object_del(run, "v");
}

static void print_run(const json_t *run)
{
    command_print("%s  %s%s%s, since %s (pid %d)", json_text_at(run, "run"), json_text_or(run, "command", ""),
                  json_text_at(run, "workspace") ? " in " : "", json_text_or(run, "workspace", ""),
                  json_text_at(run, "started"), (int)json_number_at(run, "pid"));
    if (json_flag_at(run, "revoked"))
        command_print("  revoked: it borrows nothing more");
    JSON_EACH (loan, json_flag_at(run, "revoked") ? NULL : json_object_get(run, "can_borrow"))
        command_print("  can borrow %s", json_string_value(loan));
    JSON_EACH (lease, json_object_get(run, "leases")) {
        AUTO_FREE char *terms = lease_words(lease);
        command_print("  holds %s", terms);
    }
    size_t unlisted =
        (size_t)json_number_at(run, "lease_count") - json_array_size(json_object_get(run, "leases"));
    size_t waiting = json_array_size(json_object_get(run, "waiting"));
    if (unlisted > 0)
        command_print("  holds %zu more", unlisted);
    if (waiting > 0)
        command_print("  waits for %zu answer%s: run `stint approve`", waiting, text_plural(waiting));
    if (json_flag_at(run, "cut_off"))
        command_print(
            "  asked too often, so its requests are refused unasked; `stint approve --forget` ends that");
    if (json_text_at(run, "error"))
        command_print("  %s", json_text_at(run, "error"));
}

int command_ps(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0])
        options_misuse(&help, "it takes no argument");
    struct error error;
    AUTO_CLOSE int folder = control_folder_open(&error);
    if (folder < 0)
        return command_finish(-1, &error);
    json_auto_t *runs = live_runs_list(folder);
    JSON_EACH (run, runs) {
        add_status(folder, run);
        if (!json_flag_at(options, "json"))
            print_run(run);
    }
    if (json_flag_at(options, "json"))
        command_print_json(runs);
    else if (json_array_size(runs) == 0)
        say("no run is live");
    return command_finish(0, &error);
}
