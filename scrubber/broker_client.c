#include "scrubber/broker_client.h"

#include "common/brief.h"
#include "common/clock.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/process.h"
#include "common/progress.h"
#include "scrubber/plan/secrets.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PATIENCE_MS 2000
#define GRACE_S 5

static int write_brief(const struct plan *plan)
{
    json_auto_t *brief = json_pack(
        "{ss ss sO s{sO* sO* sO* sO*} sO sO sO ss sO}", "run", plan->run, "user", plan->user.name, "audit",
        policy_get(plan->policy, "audit", "path"), "policy", "owner", json_object_get(plan->policy, "owner"),
        "providers", json_object_get(plan->policy, "providers"), "ceilings",
        json_object_get(plan->policy, "ceilings"), "signing", json_object_get(plan->policy, "signing"),
        "repos", plan->repos, "loans", plan->loans, "network", plan->network, "gateway", plan->gateway_path,
        "listeners", plan->listeners);
    json_object_set(json_object_get(brief, "policy"), "approve", json_object_get(plan->policy, "approve"));
    json_object_set_new(brief, "workspace", json_printable(plan->workspace.root));
    json_object_set_new(brief, "state", json_string(plan->workspace.state));
    return json_memory_file("brief", brief, BRIEF_MAX);
}

static pid_t start_program(const struct plan *plan, const char *path, const char *const *argv, const int *fds,
                           size_t count)
{
    json_auto_t *variables = broker_environment(plan);
    AUTO_FREE const char **env = json_list_texts(variables);
    return process_start(&(struct process_spec){path, argv, env, fds, count});
}

pid_t broker_command_start(const struct plan *plan, const char *const *argv, const json_t *input, int output,
                           int errors, struct error *error)
{
    AUTO_FREE char *path = program_path("stint-broker", error);
    if (!path)
        return -1;
    AUTO_CLOSE int fd = json_memory_file("input", input, BRIEF_MAX);
    pid_t pid = fd < 0 ? -1 : start_program(plan, path, argv, (const int[]){fd, output, errors}, 3);
    return pid < 0 ? fail_errno(error, "cannot start %s", path) : pid;
}

int broker_command(const struct plan *plan, const char *const *argv, const json_t *input, int output,
                   struct error *error)
{
    PROGRESS("waiting for keys and servers");
    pid_t pid = broker_command_start(plan, argv, input, output, STDERR_FILENO, error);
    return pid < 0 ? -1 : process_wait(pid);
}

int broker_start(struct broker_client *broker, const struct plan *plan, struct sandbox *sandbox,
                 struct error *error)
{
    int ends[2];
    AUTO_CLOSE int brief = write_brief(plan);
    if (brief < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot brief the broker");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    int fds[BROKER_FD_LISTENERS + IO_FDS_MAX] = {
        -1, -1, STDERR_FILENO, [BROKER_FD_LIFELINE] = theirs, [BROKER_FD_BRIEF] = brief};
    fds[BROKER_FD_LENT] = sandbox->lent;
    memcpy(fds + BROKER_FD_LISTENERS, sandbox->listeners, sandbox->listener_count * sizeof(int));
    pid_t pid = start_program(plan, plan->broker_path, (const char *const[]){"stint-broker", "run", NULL},
                              fds, BROKER_FD_LISTENERS + sandbox->listener_count);
    if (pid < 0)
        return fail_errno(error, "cannot start %s", plan->broker_path);
    *broker = (struct broker_client){.pid = pid, .lifeline = take_fd(&ours)};
    return 0;
}

json_t *broker_end(struct broker_client *broker)
{
    static const char end[] = "{\"op\":\"end\"}\n";
    if (broker->pid == 0)
        return json_object();
    if (send(broker->lifeline, end, strlen(end), MSG_NOSIGNAL) < 0)
        (void)kill(broker->pid, SIGTERM);

    PROGRESS("revoking tokens");
    AUTO_BUF struct buf summary = BUF(MIB);
    struct pollfd lifeline = {.fd = broker->lifeline, .events = POLLIN};
    if (poll(&lifeline, 1, PATIENCE_MS) == 0)
        say("waiting up to %d s for tokens to be revoked", BROKER_FAREWELL_S);
    ssize_t n = 1;
    while (n > 0 && poll(&lifeline, 1, (BROKER_FAREWELL_S + GRACE_S) * MS_PER_S) > 0)
        n = read_some(broker->lifeline, &summary);
    if (n > 0)
        (void)kill(broker->pid, SIGKILL);
    close_fd(&broker->lifeline);
    (void)process_wait(broker->pid);
    return json_parse_object(buf_text(&summary), summary.len);
}
