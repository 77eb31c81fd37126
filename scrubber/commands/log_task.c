/* `stint log checkpoint`, `forward` and `key`. */
#include "common/text.h"
#include "scrubber/broker_client.h"
#include "scrubber/commands/commands.h"
#include "scrubber/log_upkeep.h"

#include <stdlib.h>
#include <unistd.h>

static const struct option_spec task_options[] = {OPTION_CONFIG, {0}};

static const struct command_help tasks[] = {
    {.usage = "log checkpoint",
     .about = "Signs the log as it is now, rotates and removes what is due, and prints the checkpoint.\n"
              "Keep that elsewhere, and `stint log verify --checkpoint` shows a log that has lost it.\n\n"
              "Example: stint log checkpoint >> /media/safe/checkpoints",
     .options = task_options},
    {.usage = "log forward",
     .about =
         "Signs the log, and delivers what each destination of audit.forward lacks. It fails unless all\n"
         "have everything.\n\n"
         "Example: stint run -- make test; stint log forward",
     .options = task_options},
    {.usage = "log key",
     .about = "Prints the public key of the log's checkpoints, for `stint log verify --key`.\n\n"
              "Example: stint log key > /media/safe/log.pub",
     .options = task_options},
};

int command_log_task(char **argv)
{
    const struct command_help *help = tasks;
    while (help < tasks + ARRAY_SIZE(tasks) - 1 && !text_equal(text_after(help->usage, "log "), argv[0]))
        help++;
    const char *task = argv[0];
    json_t *options = options_parse(help, argv);
    if (argv[0])
        options_misuse(help, "it takes no further word");

    CLEANUP(plan_clear) struct plan plan = {0};
    struct error error;
    json_auto_t *brief = plan_make_rules(&plan, options, &error) < 0 ? NULL : upkeep_brief(&plan, &error);
    int status = !brief ? -1
                        : broker_command(&plan, (const char *const[]){"stint-broker", "upkeep", task, NULL},
                                         brief, STDOUT_FILENO, &error);
    return status > 0 ? EXIT_FAILURE : command_finish(status, &error);
}
