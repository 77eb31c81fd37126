#include "broker/control.h"

#include "broker/control_ops.h"
#include "common/allowed.h"
#include "common/listen.h"
#include "common/live_runs.h"
#include "common/policy/ceiling.h"
#include "common/text.h"

#include <stdio.h>
#include <unistd.h>

static struct {
    struct gateway_host *gateway;
    struct desk *desk;
    int folder;
} control = {.folder = -1};

static bool has_rule(json_t *rules, const json_t *pattern)
{
    JSON_EACH (rule, rules)
        if (json_equal(json_object_get(rule, "pattern"), pattern) &&
            text_equal(json_text_at(rule, "rule"), ALLOWED_RULE))
            return true;
    return false;
}

/* The request names no host: the list in the state folder is the only word that counts. */
static int take_allowed_hosts(const struct broker *broker, struct error *error)
{
    json_auto_t *patterns = allowed_read(error);
    json_t *rules = json_object_get(json_object_get(broker->brief, "network"), "allow");
    JSON_EACH (pattern, patterns) {
        if (has_rule(rules, pattern) ||
            ceiling_against_host(json_object_get(broker->brief, "policy"), json_string_value(pattern)))
            continue;
        json_t *rule = json_pack("{sO ss}", "pattern", pattern, "rule", ALLOWED_RULE);
        json_array_append_new(rules, rule);
        gateway_host_allow(control.gateway, rule);
    }
    return patterns ? 0 : -1;
}

static void reload_hosts(struct client *client, UNUSED const struct desk_request *request)
{
    struct error error;
    if (take_allowed_hosts(client->broker, &error) < 0)
        desk_refuse(client, error.text);
    else
        desk_reply(client, NULL);
}

static void revoke_run(struct client *client, UNUSED const struct desk_request *request)
{
    control_revoke(control.gateway, client);
}

static const struct desk_operation operations[] = {
    {"hosts.reload", reload_hosts},
    {"run.status", control_status},
    {"run.revoke", revoke_run},
    {"approval.show", control_show},
    {"approval.answer", control_answer},
    {"approval.forget", control_forget},
    {0},
};

/* Named last: a socket that refuses a connection is taken for a dead broker's, and removed. */
static int listen_as(const char *run)
{
    AUTO_FREE char *draft = xasprintf(".%s", run);
    AUTO_FREE char *path = control_socket_path(control.folder, draft);
    AUTO_CLOSE int listener = listen_unix(path);
    return listener < 0 || renameat(control.folder, draft, control.folder, run) < 0 ? -1 : take_fd(&listener);
}

void control_start(struct broker *broker, struct gateway_host *gateway)
{
    struct error error;
    control.gateway = gateway;
    control.folder = control_folder_open(&error);
    if (control.folder >= 0) {
        int listener = listen_as(broker->ledger.audit.run);
        error_set_errno(&error, "cannot listen in the runtime folder");
        control.desk = listener < 0 ? NULL : desk_new(broker, listener, operations);
    }
    /* After listening, so that what the user has done since the launch arrives one way or the other. */
    if (live_run_is_revoked(control.folder, broker->ledger.audit.run))
        control_revoke(gateway, NULL);
    if (take_allowed_hosts(broker, &error) < 0 || !control.desk)
        say("`stint allow`, `stint approve` and `stint revoke` cannot reach this run: %s", error.text);
}

void control_stop(void)
{
    if (control.desk)
        (void)unlinkat(control.folder, control.gateway->broker->ledger.audit.run, 0);
    desk_free(TAKE(control.desk));
    close_fd(&control.folder);
}
