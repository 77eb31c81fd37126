/* `stint init`: a first policy, from what the machine has. */
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/plan/secrets.h"
#include "scrubber/setup/grant_text.h"
#include "scrubber/setup/machine.h"
#include "scrubber/setup/setup.h"
#include "scrubber/setup/shims.h"

#include <stdio.h>
#include <string.h>

#define GH_PROVIDER "gh-login"

static const struct command_help help = {
    .usage = "init [OPTIONS] | github | shell | git",
    .about =
        "Looks at this machine and this checkout, asks a few questions, and writes a first policy. It never "
        "overwrites one.\n\n"
        "  stint init github    creates and installs a GitHub App, or imports one\n"
        "  stint init shell     has agents start wrapped, by their own names\n"
        "  stint init git       has plain git borrow from `stint broker`\n\n"
        "Examples: stint init\n"
        "          stint init --yes --repos 'acme/*' --access read",
    .options =
        (const struct option_spec[]){
            {"gh-login", "yes|no", "whether to lend gh's login, which stays outside the sandbox"},
            {"workflows", "yes|no", "whether runs may push with a login that can change CI workflows"},
            {"registries", "yes|no", "whether every run, not only an agent's, may read package registries"},
            {"print", NULL, "print the policy, and write nothing"},
            OPTIONS_OF_POLICY,
            {0},
        },
};

struct draft {
    struct machine machine;
    struct interview interview;
    struct buf text;
    bool lends;
};

static void draft_clear(struct draft *draft)
{
    machine_clear(&draft->machine);
    json_decref(draft->interview.options);
    buf_clear(&draft->text);
}

static void say_found(const char *what, json_t *names)
{
    AUTO_BUF struct buf line = BUF(4 * KIB);
    JSON_EACH (name, names)
        buf_printf(&line, "%s%s", line.len ? ", " : "", json_string_value(name));
    say("%s: %s", what, line.len ? line.data : "none found");
}

static int say_agents(struct error *error)
{
    json_auto_t *agents = installed_agents(error);
    json_auto_t *names = json_array();
    const char *name = NULL;
    json_t *profile = NULL;
    json_object_foreach (agents, name, profile)
        json_list_add(names, name);
    if (agents)
        say_found("agents", names);
    return agents ? 0 : -1;
}

static bool is_gitlab(const struct machine *machine)
{
    return strstr(machine->host, "gitlab") && !json_list_has(machine->gh_hosts, machine->host);
}

/* For a host that gh does not know, it would print a token from its variables, which is not that host's. */
static json_t *find_gh_login(const struct machine *machine, const char *reference)
{
    struct error error = {"`gh auth login` makes one"};
    json_auto_t *request = json_pack("{ss ss}", "op", "login", "secret", reference);
    json_t *login = json_list_has(machine->gh_hosts, machine->host) &&
                            secret_resolve_command(&machine->plan, request, "secret", &error) == 0
                        ? machine_ask_forge(machine, TAKE(request), &error)
                        : NULL;
    if (login)
        say("gh login: %s at %s", json_text_or(login, "login", "somebody"), machine->host);
    else
        say("gh login: none that works at %s (%s)", machine->host, error.text);
    return login;
}

static json_t *choose_permissions(struct draft *draft, const json_t *login)
{
    bool write = machine_choose_access(&draft->interview);
    json_t *permissions = usual_permissions(write);
    if (!write || !json_flag_at(login, "workflows"))
        return permissions;
    if (question_confirm(
            &draft->interview, "workflows",
            "This login can change CI workflows, and stint cannot see which files a push changes. "
            "Let runs push all the same?",
            false)) {
        json_object_set_new(permissions, "workflows", json_string("write"));
        return permissions;
    }
    json_object_set_new(permissions, "contents", json_string("read"));
    say("runs will not push with this login, which can change CI workflows; an App's token cannot");
    return permissions;
}

static void add_gh_login(struct draft *draft)
{
    const struct machine *machine = &draft->machine;
    AUTO_FREE char *reference = xasprintf("command:gh auth token --hostname %s", machine->host);
    json_auto_t *login = find_gh_login(machine, reference);
    if (!login || !question_confirm(&draft->interview, "gh-login",
                                    "Lend it to runs? It stays outside the sandbox.", true))
        return;
    AUTO_FREE char *owner = machine_origin_owner(machine);
    const char *repos = machine_choose_repos(&draft->interview, owner ? owner : json_text_at(login, "login"));
    json_auto_t *permissions = choose_permissions(draft, login);
    json_auto_t *settings = json_pack("{ss ss ss ss}", "type", "static", "forge", "github", "host",
                                      machine->host, "secret", reference);
    lending_add(&draft->text, &(struct lending_text){
                                  GH_PROVIDER, "Your gh login. It stays outside, held to the grant below.",
                                  settings, repos, permissions});
    draft->lends =
        text_equal(json_text_at(permissions, "contents"), option_value(draft->interview.options, "access"));
    if (!draft->lends)
        buf_add_text(&draft->text,
                     "    # This login can change CI workflows. To push with it all the same, write\n"
                     "    # \"contents: write, workflows: write\". `stint init github` is safer.\n");
}

static void add_gitlab_example(struct draft *draft)
{
    AUTO_FREE char *owner = machine_origin_owner(&draft->machine);
    buf_printf(&draft->text,
               "\n# To lend project tokens: `stint key import gitlab`, and take the marks off these lines.\n"
               "#providers:\n"
               "#  gitlab: {type: gitlab, host: \"%s\", token: \"keyring:gitlab\"}\n"
               "#grants:\n"
               "#  - {provider: gitlab, repos: [\"%s/%s/*\"], permissions: {contents: write}}\n",
               draft->machine.host, draft->machine.host, owner ? owner : "*");
}

static int add_lending(struct draft *draft, struct error *error)
{
    size_t before = draft->text.len;
    machine_choose_host(&draft->machine, &draft->interview);
    if (is_gitlab(&draft->machine))
        add_gitlab_example(draft);
    else
        add_gh_login(draft);
    if (draft->text.len > before)
        return 0;
    if (option_value(draft->interview.options, "gh-login") &&
        question_confirm(&draft->interview, "gh-login", "", false))
        return fail(error, "there is no gh login to lend; run `gh auth login`, or leave --gh-login out");
    buf_add_text(&draft->text, "\n# Runs borrow only what a grant names. `stint init github` adds one.\n");
    return 0;
}

static void add_network(struct draft *draft)
{
    buf_add_text(
        &draft->text,
        "\nnetwork:\n  allow: []   # beyond the agent's own hosts and the repository's; or `stint allow "
        "HOST`\n");
    if (option_value(draft->interview.options, "ca-file")) {
        buf_add_text(&draft->text, "  ca_file: ");
        yaml_add(&draft->text, json_object_get(draft->machine.plan.network, "ca_file"));
        buf_add_char(&draft->text, '\n');
    }
}

/* The same steps as in a run, so that these are the registries which a profile would open. */
static int find_registries(struct plan *plan, json_t *profiles, json_t *hosts, struct error *error)
{
    json_auto_t *managers = installed_commands("registry", error);
    if (!managers || plan_environment(plan, error) < 0 || plan_tool_settings(plan, error) < 0)
        return -1;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (managers, name, value)
        json_list_add(profiles, json_string_value(value));
    json_object_foreach (json_object_get(plan->home, "registries"), name, value) {
        json_list_add(profiles, name);
        JSON_EACH (host, value)
            json_list_add(hosts, json_string_value(host));
    }
    return 0;
}

static int add_registries(struct draft *draft, struct error *error)
{
    json_auto_t *profiles = json_array();
    json_auto_t *hosts = json_array();
    if (find_registries(&draft->machine.plan, profiles, hosts, error) < 0)
        return -1;
    say_found("package managers", profiles);
    if (json_array_size(hosts) > 0)
        say_found("registries in their settings", hosts);
    if (json_array_size(profiles) == 0 ||
        !question_confirm(&draft->interview, "registries",
                          "Agents may read their registries. May every other command too, such as make?",
                          true))
        return 0;

    buf_add_text(&draft->text,
                 "\nsandbox:\n  # Every run may read these package registries, and not publish.\n");
    if (json_array_size(hosts) > 0) {
        buf_add_text(&draft->text, "  # Your settings add ");
        yaml_add(&draft->text, hosts);
        buf_add_text(&draft->text, ". A login there needs a provider of type static.\n");
    }
    buf_add_text(&draft->text, "  profiles: ");
    yaml_add(&draft->text, profiles);
    buf_add_char(&draft->text, '\n');
    return 0;
}

static int write_policy(struct draft *draft, struct error *error)
{
    struct machine *machine = &draft->machine;
    bool print = json_flag_at(draft->interview.options, "print");
    if (machine_look(machine, draft->interview.options, error) < 0 && (print || !machine->has_policy))
        return -1;
    if (machine->has_policy && !print)
        return fail(error,
                    "%s exists, and was left alone; `stint doctor` checks it, and `stint init --print` "
                    "shows what a new one would hold",
                    machine->policy_path);
    buf_add_text(&draft->text, POLICY_HEAD);
    if (say_agents(error) < 0 || add_lending(draft, error) < 0)
        return -1;
    add_network(draft);
    if (add_registries(draft, error) < 0)
        return -1;
    if (draft->text.full)
        return fail(error, "the package managers' settings name too many registries; add --registries no");
    if (print)
        return fputs(buf_text(&draft->text), stdout) < 0 ? fail_errno(error, "cannot print") : 0;
    if (policy_create(machine->policy_path, &draft->text, error) < 0)
        return -1;

    command_print("wrote %s", machine->policy_path);
    AUTO_FREE char *run = machine_first_run();
    AUTO_FREE char *next =
        draft->lends || is_gitlab(machine)
            ? xstrdup(run)
            : xasprintf("stint init github    (so that runs can push; `%s` works now)", run);
    return machine_finish(machine, next);
}

int init_policy(char **argv)
{
    CLEANUP(draft_clear)
    struct draft draft = {.interview = {&help, options_parse(&help, argv)}, .text = BUF(64 * KIB)};
    if (argv[0])
        options_misuse(&help, "its forms are github, shell and git, each written right after init");
    struct error error;
    return command_finish(write_policy(&draft, &error), &error);
}
