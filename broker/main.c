/* stint-broker: everything that needs keys, libcurl or OpenSSL. `stint` starts it; people do not. */
#include "broker/admin/command.h"
#include "broker/broker.h"
#include "broker/log/command.h"
#include "broker/login.h"
#include "broker/oidc_publish.h"
#include "broker/service/service.h"
#include "broker/setup.h"
#include "broker/signer.h"
#include "common/progress.h"
#include "common/text.h"

#include <signal.h>
#include <stdlib.h>

static const struct {
    const char *name;
    int (*run)(char **argv);
} commands[] = {
    {"run", command_serve_run},
    {"key", command_key},
    {"check", command_check},
    {"authority", command_authority},
    {"oidc", command_oidc_publish},
    {"login", command_login},
    {"logout", command_logout},
    {"setup", command_setup},
    /* The log */
    {"log", command_log_verify},
    {"upkeep", command_log_upkeep},
    /* The service */
    {"serve", command_serve},
    {"admin", command_admin},
    {"explain", command_explain_request},
};

int main(UNUSED int argc, char **argv)
{
    json_setup();
    event_set_mem_functions(xmalloc, realloc_wiped, free_wiped);
    struct error error = {"cannot turn off core dumps and tracing"};
    if (forbid_inspection() < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
        signal(SIGXFSZ, SIG_IGN) == SIG_ERR || providers_setup(&error) < 0) {
        say("%s", error.text);
        return EXIT_FAILURE;
    }
    /* These are in the foreground, with the terminal to themselves. */
    if (argv[0] && argv[1] &&
        text_in(argv[1], (const char *const[]){"admin", "key", "log", "login", "logout", NULL}))
        progress_allow();
    for (size_t i = 0; argv[0] && i < ARRAY_SIZE(commands); i++)
        if (text_equal(commands[i].name, argv[1]))
            return commands[i].run(argv + 1);
    say("stint-broker is for stint to start; see `stint --help`");
    return EXIT_USAGE;
}
