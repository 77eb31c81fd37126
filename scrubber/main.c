/* stint: the command line. */
#include "common/json.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command {
    const char *name;
    int (*run)(char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "run a command with none of your credentials"},
    {"init", command_init, "set up a policy, a GitHub App, shims for agents, or plain git"},
    {"explain", command_explain, "say what a run here could reach, and by which rule"},
    {"scan", command_scan, "list what an unwrapped command would inherit"},
    {"doctor", command_doctor, "check the kernel, the sandbox, the policy and the keys"},
    {"log", command_log, "read the log, or check it"},
    {"report", command_report, "tell one run's story, what needs attention first"},
    {"allow", command_allow, "let runs reach one more host"},
    {"approve", command_approve, "answer the requests that runs are waiting on"},
    {"ps", command_ps, "show live runs and their loans"},
    {"revoke", command_revoke, "revoke a live run's loans, and stop its lending"},
    {"trust", command_trust, "accept this workspace's .stint.yaml"},
    {"pin", command_pin, "say which repository this workspace is for"},
    {"oidc", command_oidc, "write the documents that let a cloud trust an oidc provider"},
    {"broker", command_broker, "lend on a socket, to plain git, containers and VMs"},
    {"login", command_login, "sign in to the organisation's token service"},
    {"logout", command_logout, "end that sign-in"},
    {"serve", hand_to_broker, "serve tokens to an organisation's laptops and CI"},
    {"admin", hand_to_broker, "list, revoke, block and freeze at the token service"},
    {"key", hand_to_broker, "keep keys in the desktop keyring"},
};

static void print_help(FILE *out)
{
    (void)fputs(
        "Usage: stint COMMAND [OPTIONS]\n\n"
        "Runs a command without your credentials, and lends it short-lived ones for one repository.\n\n",
        out);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        (void)fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    (void)fputs("\nExample: stint run -- claude\n`stint COMMAND --help` says more.\n", out);
}

/* Otherwise a file that is opened later could take the place of a stream, and be inherited as it. */
static int fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return -1;
    return 0;
}

int main(int argc, char **argv)
{
    if (fill_closed_streams() < 0)
        return EXIT_OWN_FAILURE;
    json_setup();
    if (argc < 2 || text_in(argv[1], (const char *const[]){"--help", "-h", "help", NULL})) {
        print_help(argc < 2 ? stderr : stdout);
        return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
    }
    if (text_equal(argv[1], "--version"))
        return puts("stint " STINT_VERSION) < 0;

    const char *near = "--help";
    for (const struct command *command = commands; command < commands + ARRAY_SIZE(commands); command++) {
        if (text_equal(command->name, argv[1]))
            return command->run(argv + 1);
        if (text_distance(argv[1], command->name) <= 2)
            near = command->name;
    }
    say("unknown command %.40s; try `stint %s`", argv[1], near);
    return EXIT_USAGE;
}
