/* stint: the command line. */
#include "common/completion.h"
#include "common/json.h"
#include "common/path.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command {
    const char *name;
    int (*run)(char **argv);
    const char *summary;
    const char *actions; /* The words that may follow it, as in "import|list". */
} commands[] = {
    {"run", command_run, "run a command with none of your credentials", NULL},
    {"init", command_init, "set up a policy, a GitHub App, shims for agents, or plain git",
     "github|shell|git"},
    {"explain", command_explain, "say what a run here could reach, and by which rule", NULL},
    {"scan", command_scan, "list what an unwrapped command would inherit", NULL},
    {"doctor", command_doctor, "check the kernel, the sandbox, the policy and the keys", NULL},
    {"log", command_log, "read the log, or check it", "verify|checkpoint|forward|key|policy"},
    {"report", command_report, "tell one run's story, what needs attention first", NULL},
    {"allow", command_allow, "let runs reach one more host", NULL},
    {"approve", command_approve, "answer the requests that runs are waiting on", NULL},
    {"ps", command_ps, "show live runs and their loans", NULL},
    {"revoke", command_revoke, "revoke a live run's loans, and stop its lending", NULL},
    {"trust", command_trust, "accept this workspace's .stint.yaml", NULL},
    {"pin", command_pin, "say which repository this workspace is for", NULL},
    {"oidc", command_oidc, "write the documents that let a cloud trust an oidc provider", NULL},
    {"broker", command_broker, "lend on a socket, to plain git, containers and VMs", NULL},
    {"login", command_login, "sign in to the organisation's token service", NULL},
    {"logout", command_logout, "end that sign-in", NULL},
    {"serve", hand_to_broker, "serve tokens to an organisation's laptops and CI", NULL},
    {"admin", hand_to_broker, "list, revoke, block and freeze at the token service",
     "status|leases|revoke|block|unblock|blocks|freeze|thaw|approvals|approve|deny|export"},
    {"key", hand_to_broker, "keep keys in the desktop keyring", "import|list|remove"},
};

static void print_help(FILE *out)
{
    (void)fputs("Usage: stint COMMAND [OPTIONS]\n\n"
                "Runs a command without your credentials, and lends it short-lived ones for one repository.\n"
                "`stint COMMAND --help` says more, and `stint --version` names the release.\n\n",
                out);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        (void)fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    (void)fputs("\nExamples: stint init\n          stint run -- claude\n", out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (text_equal(commands[i].name, name))
            return &commands[i];
    return NULL;
}

static bool takes_action(const char *name)
{
    const struct command *command = find_command(name);
    return command && command->actions;
}

static int unknown_command(const char *typed)
{
    const char *near = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        near = options_nearer(typed, near, commands[i].name);
    AUTO_FREE char *program = path_search(typed, getenv("PATH"));
    if (text_in(typed, (const char *const[]){"note", "ask", "hook", NULL}))
        say("`stint %s` works only inside a sandbox, where it speaks for the agent", typed);
    else if (program && (!near || text_distance(typed, near) > 1))
        say("unknown command %.40s; to wrap that program, try `stint run -- %.40s`", typed, typed);
    else
        say("unknown command %.40s; try `stint %s`", typed, near ? near : "--help");
    return EXIT_USAGE;
}

/* The command's action that is closest to `typed`, if any is close. */
static char *nearest_action(const struct command *command, const char *typed)
{
    if (!command->actions || !typed || typed[0] == '-')
        return NULL;
    AUTO_FREE char *actions = xstrdup(command->actions);
    const char *near = NULL;
    for (char *rest = actions; rest;)
        near = options_nearer(typed, near, strsep(&rest, "|"));
    return near ? xstrdup(near) : NULL;
}

static int dispatch(char **words)
{
    const struct command *command = find_command(words[0]);
    if (!command)
        return unknown_command(words[0]);
    char *near = nearest_action(command, words[1]);
    bool mistyped = near && !text_equal(near, words[1]);
    if (mistyped)
        say("unknown command %s %.40s; try `stint %s %s`", words[0], words[1], words[0], near);
    free(near);
    return mistyped ? EXIT_USAGE : command->run(words);
}

/* `stint complete WORD...`; see common/completion.h. argv[1] is "complete". */
static int complete(char **argv)
{
    static char request[] = COMPLETION_REQUEST;
    char **words = argv + 2;
    if (!words[0] || !words[1]) {
        for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
            printf("%s\t%s\n", commands[i].name, commands[i].summary);
        return puts("--help\tlist the commands\n--version\tname the release") < 0;
    }
    const struct command *command = find_command(words[0]);
    if (!command)
        return EXIT_SUCCESS;
    if (command->actions && !words[2] && words[1][0] != '-') {
        completion_print_choices(command->actions);
        return EXIT_SUCCESS;
    }
    /* The command, with its action, moves over "complete", which leaves room for the request behind it. */
    AUTO_FREE char *action = nearest_action(command, words[1]);
    size_t count = text_equal(action, words[1]) ? 2 : 1;
    memmove(argv + 1, words, count * sizeof(*argv));
    argv[1 + count] = request;
    return command->run(argv + 1);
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
    /* A caller that ignores it would hide how each child ended. */
    (void)signal(SIGCHLD, SIG_DFL);
    json_setup();
    progress_allow();
    if ((argc == 3 || (argc == 4 && takes_action(argv[2]))) && text_equal(argv[1], "help")) {
        static char help[] = "--help";
        memmove(argv + 1, argv + 2, (size_t)(argc - 2) * sizeof(*argv));
        argv[argc - 1] = help;
    }
    if (argc < 2 || text_in(argv[1], (const char *const[]){"--help", "-h", "help", NULL})) {
        print_help(argc < 2 ? stderr : stdout);
        return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
    }
    if (text_equal(argv[1], "--version"))
        return puts("stint " STINT_VERSION) < 0;
    return text_equal(argv[1], "complete") ? complete(argv) : dispatch(argv + 1);
}
