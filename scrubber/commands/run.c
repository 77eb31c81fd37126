/* `stint run`: plan, record, launch, supervise, revoke. */
#include "scrubber/announce.h"
#include "scrubber/commands/commands.h"
#include "scrubber/control_client.h"
#include "scrubber/home/home.h"
#include "scrubber/log_upkeep.h"
#include "scrubber/supervise.h"

#include <sys/wait.h>

static const struct command_help help = {
    .usage = "run [OPTIONS] -- COMMAND...",
    .about = "Runs COMMAND with none of your credentials, and with the current checkout as its workspace.\n"
             "Options that take a value can be repeated. It exits as COMMAND did, or with 125 for its own "
             "failure.\n\n"
             "Example: stint run --allow pypi.org -- make test",
    .options = plan_options,
    .stop_at_word = true,
    .misuse_status = EXIT_OWN_FAILURE,
};

/* Returns the command's wait status. */
static int run(struct plan *plan, struct error *error)
{
    supervise_prepare();
    if (plan_commit(plan, error) < 0)
        return -1;
    /* The run goes on record while its sandbox is being built. */
    struct sandbox sandbox;
    struct error cause;
    int begun = sandbox_begin(plan, &sandbox, &cause);
    if (announce_start(plan, error) < 0) {
        sandbox_abandon(plan, &sandbox);
        return -1;
    }
    CLEANUP(live_run_end) struct live_run live = control_register(plan);
    if (begun < 0 || sandbox_launch(plan, &sandbox, &cause) < 0) {
        sandbox_abandon(plan, &sandbox);
        announce_failure(plan, &cause);
        *error = cause;
        return -1;
    }
    /* Not sooner: a process that cannot be inspected cannot have its uid map written. */
    (void)forbid_inspection();

    struct upkeep upkeep = upkeep_begin(plan);
    struct broker_client broker = {0};
    int status = supervise(plan, &sandbox, &broker);
    json_auto_t *summary = broker_end(&broker);
    home_collect_logins(plan);
    announce_end(plan, summary, sandbox.dropped, status);
    upkeep_end(plan, &upkeep);
    return status;
}

int command_run(char **argv)
{
    json_t *options = options_parse(&help, argv);
    if (!argv[0])
        options_misuse(&help, "name the command to run");
    struct plan plan;
    struct error error;
    int status = plan_make(&plan, options, argv, &error) < 0 ? -1 : run(&plan, &error);
    if (status >= 0)
        exit_like(status);
    plan_clear(&plan);
    say("%s", error.text);
    return EXIT_OWN_FAILURE;
}
