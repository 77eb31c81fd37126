/* `stint broker`: a run with no sandbox, whose broker lends on a socket until it is stopped. */
#include "common/path.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/announce.h"
#include "scrubber/broker_client.h"
#include "scrubber/commands/commands.h"
#include "scrubber/control_client.h"
#include "scrubber/log_upkeep.h"
#include "scrubber/plan/secrets.h"
#include "scrubber/standing.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "broker [--socket PATH] [--repo [HOST/]OWNER/NAME]... [--uid UID]...",
    .about = "Lends tokens on a socket, to plain git and to containers and VMs, until it is stopped. Then it "
             "revokes them.\nIt serves the grants that say \"deliver: token\", with one token for each "
             "repository.\n\n"
             "Examples: stint broker\n"
             "          stint broker --socket $XDG_RUNTIME_DIR/stint/api/broker.sock --repo acme/api",
    .options =
        (const struct option_spec[]){
            OPTION_SOCKET,
            {"repo", "[HOST/]OWNER/NAME", "lend only for this repository, and its grant's also_read"},
            {"uid", "UID", "also answer this user, such as a container's"},
            OPTION_CONFIG,
            {0},
        },
};

static json_t *admitted_users(const json_t *options)
{
    json_t *users = json_pack("[I]", (json_int_t)geteuid());
    JSON_EACH (text, json_object_get(options, "uid")) {
        uint64_t uid = 0;
        if (text_to_number(json_string_value(text), UINT32_MAX - 1, &uid) < 0)
            options_misuse(&help, "after --uid, write a user's number, as this machine sees it");
        json_array_append_new(users, json_integer((json_int_t)uid));
    }
    return users;
}

static bool lends_for(const struct plan *plan, const struct repo *repo)
{
    int index = loans_find(plan->policy, plan->loans, repo);
    return index >= 0 && grant_may_stand(json_array_get(plan->loans, (size_t)index));
}

static int hold_to_repos(struct plan *plan, struct error *error)
{
    JSON_EACH (text, json_object_get(plan->options, "repo")) {
        struct repo repo;
        if (policy_parse_repo(plan->policy, json_string_value(text), &repo) < 0)
            options_misuse(&help, "after --repo, write %s", type_repo.expected);
        json_list_add(plan->repos, repo_format(&repo).text);
        json_decref(plan->loans);
        plan->loans = loans_for(plan->policy, plan->repos);
        if (!lends_for(plan, &repo))
            return fail(error,
                        "the first grant that covers %s must say \"deliver: token\", within any ceiling; "
                        "add one, or leave that --repo out",
                        repo_format(&repo).text);
    }
    /* The broker makes each loan when it is first asked for. */
    json_decref(plan->loans);
    plan->loans = json_array();
    return 0;
}

/* Those of forges. The ones that cannot be served are there to be explained. */
static json_t *prepare_grants(struct plan *plan, struct error *error)
{
    json_auto_t *grants = json_array();
    json_auto_t *providers = json_array();
    JSON_EACH (grant, json_object_get(plan->policy, "grants")) {
        if (json_object_get(grant, "who"))
            continue;
        const char *provider = json_text_at(grant, "provider");
        bool forge = provider_forge_host(policy_get(plan->policy, "providers", provider));
        const char *rule = json_text_at(grant, "rule");
        if (forge)
            json_array_append(grants, grant);
        if (forge && grant_may_stand(grant))
            json_list_add(providers, provider);
        else if (json_text_at(grant, "barred"))
            plan_notice(plan, "not serving %s: it is above %s", rule, json_text_at(grant, "barred"));
        else
            plan_notice(plan, "not serving %s: %s", rule,
                        forge ? "only `stint run` can keep its token outside" : "it is not a forge's");
    }
    if (json_array_size(providers) == 0) {
        JSON_EACH (notice, plan->notices)
            say("%s", json_string_value(notice));
        error_set(error, NOTHING_STANDS);
        return NULL;
    }
    JSON_EACH (provider, providers)
        if (secrets_prepare(plan, json_string_value(provider), error) < 0 ||
            secrets_refuse_planted(plan->policy, json_string_value(provider), error) < 0)
            return NULL;
    return TAKE(grants);
}

static int plan_broker(struct plan *plan, json_t *options, struct error *error)
{
    json_auto_t *users = admitted_users(options);
    if (plan_make_rules(plan, options, error) < 0)
        return -1;
    json_auto_t *grants = prepare_grants(plan, error);
    if (!grants || hold_to_repos(plan, error) < 0 || plan_approve_command(plan, error) < 0)
        return -1;
    json_array_append_new(plan->listeners,
                          json_pack("{ss sO sO}", "kind", "standing", "grants", grants, "users", users));
    plan->broker_path = program_path("stint-broker", error);
    /* It has neither. */
    plan->gateway_path = xstrdup("");
    plan->workspace.root = xstrdup("");
    return plan->broker_path ? 0 : -1;
}

static int hold_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    (void)signal(SIGPIPE, SIG_IGN);
    return sigprocmask(SIG_BLOCK, &set, NULL) < 0 ? -1 : signalfd(-1, &set, SFD_CLOEXEC);
}

static int announce(struct plan *plan, char *socket, struct error *error)
{
    static char words[][sizeof("--socket")] = {"stint", "broker", "--socket"};
    static char *command[] = {words[0], words[1], words[2], NULL, NULL};
    command[ARRAY_SIZE(words)] = socket;
    plan->command = command;
    /* A run's start line tells of what was withheld. */
    json_object_set_new(plan->options, "quiet", json_true());
    int r = announce_start(plan, error);
    json_object_del(plan->options, "quiet");
    return r;
}

/* The broker is a process of its own, as in any run, so it revokes even if this one is killed. */
static int serve(struct plan *plan, struct standing_socket *socket, int signals, struct error *error)
{
    struct broker_client broker = {0};
    AUTO_CLOSE int lent = memory_file("lent", "", 0); /* See common/redact.h. */
    if (lent < 0)
        return fail_errno(error, "cannot keep a list of what to redact");
    struct sandbox listeners = {.listeners = {socket->fd}, .listener_count = 1, .lent = lent};
    if (announce(plan, socket->path, error) < 0)
        return -1;
    CLEANUP(live_run_end) struct live_run live = control_register(plan);
    if (broker_start(&broker, plan, &listeners, error) < 0) {
        announce_failure(plan, error);
        return -1;
    }
    (void)forbid_inspection();
    struct upkeep upkeep = upkeep_start(plan);
    say("lending on %s; run %s", socket->path, plan->run);
    struct pollfd watches[] = {{signals, POLLIN, 0}, {broker.lifeline, POLLIN, 0}};
    (void)TEMP_FAILURE_RETRY(poll(watches, ARRAY_SIZE(watches), -1));
    standing_socket_stop(socket);
    json_auto_t *summary = broker_end(&broker);
    announce_end(plan, summary, 0, W_EXITCODE(summary ? EXIT_SUCCESS : EXIT_FAILURE, 0));
    upkeep_end(plan, &upkeep);
    return !summary;
}

int command_broker(char **argv)
{
    json_t *options = options_parse(&help, argv);
    if (argv[0])
        options_misuse(&help, "it takes only options");
    CLEANUP(plan_clear) struct plan plan = {0};
    CLEANUP(standing_socket_close) struct standing_socket socket = {.fd = -1};
    struct error error = {"cannot catch signals"};
    if (plan_broker(&plan, options, &error) < 0)
        return command_finish(-1, &error);
    AUTO_CLOSE int signals = hold_signals();
    bool ready =
        signals >= 0 && standing_socket_open(&socket, options, json_object_get(options, "uid"), &error) == 0;
    return command_finish(ready ? serve(&plan, &socket, signals, &error) : -1, &error);
}
