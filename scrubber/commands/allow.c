/* `stint allow`: one more host, for later runs and for live ones. */
#include "common/address.h"
#include "common/allowed.h"
#include "common/live_runs.h"
#include "common/options.h"
#include "common/path.h"
#include "common/policy/ceiling.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/control_client.h"

#include <stdio.h>

static const struct command_help help = {
    .usage = "allow HOST[:PORT]... | --remove HOST[:PORT]... | --list",
    .about = "Lets all your runs reach a host, from now on, and live runs too.\n\n"
             "Example: stint allow docs.example.com '*.example.org' db.example.com:5432",
    .options =
        (const struct option_spec[]){
            {"remove", NULL, "take hosts away again, from later runs"},
            {"list", NULL, "show the hosts that were added"},
            OPTION_JSON,
            OPTION_CONFIG,
            {0},
        },
};

/* A run that has not used the network yet has no broker, and reads the list when it gets one. */
static int tell_live_runs(struct error *error)
{
    static const struct control_call reload = {.operation = "hosts.reload"};
    AUTO_CLOSE int folder = control_folder_open(error);
    json_auto_t *runs = folder < 0 ? NULL : live_runs_list(folder);
    JSON_EACH (run, runs)
        if (control_call(folder, json_text_at(run, "run"), &reload, NULL, error) < 0)
            say("run %s did not take the change", json_text_at(run, "run"));
    return folder < 0 ? -1 : 0;
}

/* Under one lock, so that the log has each change before it is made, in order, and none that is refused. */
static int record_and_store(const json_t *policy, const char *pattern, bool present, struct error *error)
{
    AUTO_CLOSE int state = state_lock("", error);
    json_auto_t *hosts = state < 0 ? NULL : allowed_changed(pattern, present, error);
    if (!hosts)
        return -1;
    json_t *fields = json_pack("{ss ss}", "target", pattern, "decision", present ? "add" : "remove");
    return command_record(policy, "allow", fields, error) < 0 ? -1 : allowed_write(state, hosts, error);
}

static int change(const json_t *policy, const char *text, bool present, struct error *error)
{
    struct endpoint host;
    if (endpoint_pattern_parse(text, &host) < 0)
        options_misuse(&help, "a host is not valid; write %s", type_host_pattern.expected);
    struct endpoint_text pattern = endpoint_format(&host, 0);
    const char *ceiling = ceiling_against_host(policy, pattern.text);
    if (present && endpoint_is_metadata(&host))
        return fail(error, "%s is a cloud metadata service, which nothing can allow", pattern.text);
    if (present && text_equal(host.host, "localhost"))
        return fail(error,
                    "localhost is the sandbox's own; for a service of the host, run with --host-port PORT");
    if (present && ceiling)
        return fail(error, "%s is above ceiling.hosts in %s; ask %s", pattern.text, ceiling,
                    json_text_or(policy, "owner", "whoever keeps that file"));
    if (record_and_store(policy, pattern.text, present, error) < 0)
        return -1;
    printf(present ? "allowed %s, in live runs too, wherever no ceiling bars it\n"
                   : "removed %s, from later runs\n",
           pattern.text);
    return 0;
}

static int change_all(const json_t *options, char **hosts, struct error *error)
{
    json_auto_t *policy = policy_load(option_value(options, "config"), error);
    int r = policy ? 0 : -1;
    for (; r == 0 && *hosts; hosts++)
        if (change(policy, *hosts, !json_flag_at(options, "remove"), error) < 0 || tell_live_runs(error) < 0)
            r = -1;
    return r;
}

static int list(bool as_json, struct error *error)
{
    json_auto_t *hosts = allowed_read(error);
    if (hosts && as_json)
        command_print_json(hosts);
    JSON_EACH (host, as_json ? NULL : hosts)
        command_print("%s", json_string_value(host));
    return hosts ? 0 : -1;
}

int command_allow(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (json_flag_at(options, "list") == (argv[0] != NULL))
        options_misuse(&help, "name a host, or ask for --list");
    struct error error;
    return command_finish(
        argv[0] ? change_all(options, argv, &error) : list(json_flag_at(options, "json"), &error), &error);
}
