#include "scrubber/log_upkeep.h"

#include "common/log_files.h"
#include "common/policy/audit_section.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/broker_client.h"
#include "scrubber/plan/secrets.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define EXIT_WAIT_MS 1000

static int resolve_commands(const struct plan *plan, json_t *holder, struct error *error)
{
    const char *key = NULL;
    json_t *place = NULL;
    json_object_foreach (json_object_get(holder, "secrets"), key, place)
        if (text_after(json_text_at(holder, key), "command:") &&
            secret_resolve_command(plan, holder, key, error) < 0)
            return fail(error, "%s: %s", json_string_value(place), error->text);
    return 0;
}

json_t *upkeep_brief(const struct plan *plan, struct error *error)
{
    json_t *settings = json_object_get(plan->policy, "audit");
    json_auto_t *holders = audit_secret_holders(settings);
    JSON_EACH (holder, holders)
        if (resolve_commands(plan, holder, error) < 0)
            return NULL;
    if (secrets_refuse_planted(plan->policy, AUDIT_SECRETS_OWNER, error) < 0)
        return NULL;
    return json_pack("{sO sO}", "audit", settings, "network", plan->network);
}

static int start(const struct plan *plan, struct error *error)
{
    json_auto_t *brief = upkeep_brief(plan, error);
    int ends[2];
    if (!brief)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    /* With none of the run's streams: whoever reads those would wait for it. */
    pid_t pid = broker_command_start(plan, (const char *const[]){"stint-broker", "upkeep", "attend", NULL},
                                     brief, theirs, -1, error);
    return pid < 0 ? -1 : take_fd(&ours);
}

struct upkeep upkeep_start(const struct plan *plan)
{
    struct error error;
    struct upkeep upkeep = {start(plan, &error)};
    if (upkeep.lifeline < 0)
        say("warning: the log is neither signed nor forwarded: %s", error.text);
    return upkeep;
}

static bool forwards(const struct plan *plan)
{
    return json_array_size(policy_get(plan->policy, "audit", "forward")) > 0;
}

struct upkeep upkeep_begin(const struct plan *plan)
{
    return forwards(plan) ? upkeep_start(plan) : (struct upkeep){-1};
}

void upkeep_end(const struct plan *plan, struct upkeep *upkeep)
{
    if (upkeep->lifeline < 0 && !forwards(plan) && log_upkeep_is_due(json_object_get(plan->policy, "audit")))
        *upkeep = upkeep_start(plan);
    AUTO_CLOSE int lifeline = take_fd(&upkeep->lifeline);
    if (lifeline < 0)
        return;
    (void)shutdown(lifeline, SHUT_WR);
    AUTO_BUF struct buf problem = BUF(4 * KIB);
    if (poll(&(struct pollfd){.fd = lifeline, .events = POLLIN}, 1, EXIT_WAIT_MS) > 0) {
        if (read_some(lifeline, &problem) > 0)
            say("warning: %s; a later run tries again", problem.data);
    } else if (forwards(plan) && !json_flag_at(plan->options, "quiet")) {
        say("the log is still being forwarded; `stint log forward` waits for that");
    }
}
