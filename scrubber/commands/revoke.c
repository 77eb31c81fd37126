/* `stint revoke`: the kill switch. It acts first and records after, so that it works with no log. */
#include "common/audit.h"
#include "common/brief.h"
#include "common/live_runs.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/control_client.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "revoke RUN... | --all",
    .about = "Revokes what live runs have borrowed, at once, and has them borrow nothing more. Their "
             "commands go on.\n"
             "RUN is an id from `stint ps`, or its start.\n\n"
             "Example: stint revoke --all",
    .options = (const struct option_spec[]){{"all", NULL, "every live run of yours"}, {0}},
};

static int record(const json_t *run, struct error *error)
{
    struct audit audit = {.path = json_text_or(run, "log", ""), .run = json_text_at(run, "run")};
    return audit_append(&audit, "revoke",
                        json_pack("{ss ss sI}", "what", "run", "reason", "user", "uid", (json_int_t)getuid()),
                        AUDIT_ON_DISK, error);
}

/* Returns how many credentials are still good. */
static int tell_outcome(const char *id, const json_t *status)
{
    int left = 0;
    command_print("revoked run %s: it borrows nothing more", id);
    JSON_EACH (lease, json_object_get(status, "leases")) {
        AUTO_FREE char *terms = json_flag_at(lease, "revocable") ? lease_words(lease) : NULL;
        if (terms)
            say("run %s: the issuer has not revoked %s; stint goes on trying", id, terms);
        left += terms != NULL;
    }
    const char *provider = NULL;
    json_t *until = NULL;
    json_object_foreach (json_object_get(status, "still_valid"), provider, until) {
        say("run %s: %s cannot revoke, so its loan stays valid until %s", id, provider,
            json_string_value(until));
        left++;
    }
    return left;
}

static int revoke_run(int folder, const json_t *run)
{
    static const struct control_call call = {.operation = "run.revoke", .patience_s = BROKER_FAREWELL_S};
    const char *id = json_text_at(run, "run");
    struct error error;
    struct error unrecorded;
    json_auto_t *status = NULL;
    /* The mark first: a broker that starts now finds either that or the call. */
    int marked = live_run_revoke(folder, id, &error);
    int called = control_call(folder, id, &call, &status, &error);
    bool done = called > 0 || (called == 0 && marked == 0);
    int result = done ? tell_outcome(id, status) : -1;
    if (!done)
        say("%s, so its tokens may still be good; see `stint ps`, or end the run (pid %d)", error.text,
            (int)json_number_at(run, "pid"));
    if (record(run, &unrecorded) == 0)
        return command_finish(result != 0, &error);
    return command_finish(-1, &unrecorded);
}

/* Each in a process of its own, so that a slow issuer or a hung broker delays no other run. */
static int revoke_all(int folder, json_t *runs)
{
    PROGRESS("revoking tokens");
    int failures = 0;
    JSON_EACH (run, runs) {
        pid_t child = json_array_size(runs) > 1 ? fork() : -1;
        if (child == 0)
            _exit(revoke_run(folder, run));
        if (child < 0)
            failures += revoke_run(folder, run);
    }
    for (int status = 0; wait(&status) > 0;)
        failures += status != 0;
    return failures;
}

int command_revoke(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (json_flag_at(options, "all") == (argv[0] != NULL))
        options_misuse(&help, "name a run, or give --all");
    struct error error;
    AUTO_CLOSE int folder = control_folder_open(&error);
    if (folder < 0)
        return command_finish(-1, &error);
    json_auto_t *live = live_runs_list(folder);
    json_auto_t *chosen = argv[0] ? json_array() : json_incref(live);
    int failures = 0;
    if (!argv[0] && json_array_size(live) == 0)
        say("no run is live");
    for (; *argv; argv++) {
        if (json_array_append(chosen, control_find_run(live, *argv, &error)) == 0)
            continue;
        say("%s", error.text);
        failures++;
    }
    return command_finish(failures + revoke_all(folder, chosen), &error);
}
