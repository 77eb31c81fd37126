/* `stint login` and `stint logout`: these find the services in the policy, and stint-broker does the rest. */
#include "common/brief.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/plan/plan.h"

#include <unistd.h>

static const struct option_spec options_of_both[] = {OPTION_CONFIG, {0}};

static const struct command_help login_help = {
    .usage = "login [PROVIDER]",
    .about = "Signs you in to the token service of each remote provider, or of the one named. It shows an\n"
             "address and a code, which you confirm in a browser on any device. The sign-in is kept in the\n"
             "desktop keyring, and renews itself.\n\n"
             "Example: stint login",
    .options = options_of_both,
};

static const struct command_help logout_help = {
    .usage = "logout [PROVIDER]",
    .about =
        "Takes your sign-in out of the keyring, and has its issuer revoke it. Tokens that live runs hold\n"
        "last until their ttl; `stint revoke --all` ends those.\n\n"
        "Example: stint logout",
    .options = options_of_both,
};

static json_t *services_to_sign_in_to(const json_t *policy, const char *only)
{
    json_t *services = json_array();
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(policy, "providers"), name, settings)
        if (json_object_get(settings, "login") && (!only || text_equal(name, only)))
            json_list_add(services, json_text_at(settings, "url"));
    return services;
}

/* The broker takes this process's place, so that Ctrl-C ends its wait. Returns only on failure. */
static int become_broker(const char *command, const char *provider, json_t *options, struct error *error)
{
    CLEANUP(plan_clear) struct plan plan = {0};
    if (plan_make_rules(&plan, json_incref(options), error) < 0)
        return -1;
    json_auto_t *services = services_to_sign_in_to(plan.policy, provider);
    if (json_array_size(services) == 0)
        return fail(error,
                    "the policy has no%s provider with \"type: remote\" that people sign in to; add one "
                    "with your service's url, and with no identity or certificate",
                    provider ? " such" : "");
    AUTO_FREE char *path = program_path("stint-broker", error);
    if (!path)
        return -1;
    json_auto_t *input = json_pack("{sO sO}", "services", services, "network", plan.network);
    AUTO_CLOSE int fd = json_memory_file("input", input, BRIEF_MAX);
    if (fd >= 0 && dup2(fd, STDIN_FILENO) >= 0)
        execl(path, "stint-broker", command, (char *)NULL);
    return fail_errno(error, "cannot start %s", path);
}

static int hand_over(const struct command_help *help, const char *command, char **argv)
{
    json_auto_t *options = options_parse(help, argv);
    if (argv[0] && argv[1])
        options_misuse(help, "name one provider at most");
    struct error error;
    return command_finish(become_broker(command, argv[0], options, &error), &error);
}

int command_login(char **argv)
{
    return hand_over(&login_help, "login", argv);
}

int command_logout(char **argv)
{
    return hand_over(&logout_help, "logout", argv);
}
