#include "scrubber/control_client.h"

#include "common/io.h"
#include "common/listen.h"
#include "common/live_runs.h"
#include "common/path.h"
#include "common/policy/kind.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "common/wire.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct live_run control_register(const struct plan *plan)
{
    json_t *loans = json_array();
    JSON_EACH (loan, plan->loans) {
        AUTO_FREE char *terms = loan_describe(plan->policy, loan);
        json_array_append_new(loans, json_printable(terms));
    }
    /* The program alone: its arguments may hold secrets. */
    json_t *facts =
        json_pack("{ss si so so* so sO}", "run", plan->run, "pid", (int)getpid(), "command",
                  json_printable(plan->workspace.root[0] ? path_name(plan->command[0]) : "stint broker"),
                  "workspace", plan->workspace.root[0] ? json_printable(plan->workspace.root) : NULL,
                  "can_borrow", loans, "log", policy_get(plan->policy, "audit", "path"));
    struct live_run run;
    struct error error;
    if (live_run_begin(&run, facts, &error) < 0)
        say("`stint ps`, `stint approve` and `stint revoke` will not find this run: %s", error.text);
    return run;
}

static int connect_to_run(int folder, const char *run, int patience_s)
{
    AUTO_FREE char *path = control_socket_path(folder, run);
    return connect_unix(SOCK_STREAM, path, patience_s ? patience_s : CONTROL_PATIENCE_S);
}

static int write_request(const struct control_call *call, struct buf *request)
{
    wire_add(request, "version", WIRE_VERSION);
    wire_add(request, "op", call->operation);
    wire_add(request, "target", call->target);
    AUTO_BUF struct buf payload = BUF(WIRE_BYTES_MAX);
    if (call->payload && buf_add_text(&payload, call->payload) == 0)
        wire_add_bytes(request, "payload", &payload);
    return payload.full ? -1 : wire_finish(request);
}

int control_call(int folder, const char *run, const struct control_call *call, json_t **body,
                 struct error *error)
{
    AUTO_BUF struct buf request = BUF(WIRE_MESSAGE_MAX);
    AUTO_BUF struct buf reply = BUF(WIRE_MESSAGE_MAX);
    if (write_request(call, &request) < 0)
        return fail(error, "that is too long, or holds a control character");
    AUTO_CLOSE int fd = connect_to_run(folder, run, call->patience_s);
    if (fd < 0 && errno == ENOENT)
        return 0;
    if (fd < 0 && errno == ECONNREFUSED) {
        /* A broker that was killed left this behind. */
        (void)unlinkat(folder, run, 0);
        return 0;
    }
    struct wire_field fields[] = {{.key = "status"}, {.key = "reason"}, {.key = "body"}};
    if (fd < 0 || send(fd, request.data, request.len, MSG_NOSIGNAL) < 0 || wire_read(fd, &reply) < 0 ||
        !wire_complete(&reply) || wire_parse(&reply, fields, ARRAY_SIZE(fields), error) < 0)
        return fail(error, "the broker of run %s does not answer", run);
    if (!text_equal(fields[0].value, "ok")) {
        error_set(error, "%s", fields[1].value ? fields[1].value : "the broker refused");
        return CONTROL_REFUSED;
    }
    if (body)
        *body = fields[2].value ? json_parse_object(fields[2].value, strlen(fields[2].value)) : NULL;
    return 1;
}

json_t *control_find_run(json_t *runs, const char *start, struct error *error)
{
    json_t *found = NULL;
    size_t count = 0;
    JSON_EACH (run, runs) {
        if (start[0] && text_after(json_text_at(run, "run"), start)) {
            found = run;
            count++;
        }
    }
    if (count != 1)
        error_set(error, "%s live run has an id that starts with \"%.20s\"; see `stint ps`",
                  count ? "more than one" : "no", start);
    return count == 1 ? found : NULL;
}

char *lease_words(const json_t *lease)
{
    const char *repo = json_text_or(lease, "repo", "");
    const char *until = json_text_at(lease, "expires_at");
    const json_t *given = json_object_get(lease, "permissions");
    AUTO_FREE char *permissions = json_object_size(given) > 0 ? permissions_format(given) : NULL;
    return xasprintf("%s from %s%s%s%s%s (SHA-256 %.12s)%s%s", until ? "a token" : "the secret",
                     json_text_or(lease, "provider", ""), repo[0] ? " for " : "", repo,
                     permissions ? " with " : "", permissions ? permissions : "",
                     json_text_or(lease, "token_sha256", ""), until ? " until " : "", until ? until : "");
}
