/* What approvals need of a plan: a command that no sandbox can change, and `stint note` and `stint ask`
 * inside. */
#include "common/policy/approve.h"

#include "common/path.h"
#include "common/text.h"
#include "common/wire.h"
#include "scrubber/plan/secrets.h"
#include "scrubber/plan/written.h"

#include <unistd.h>

int plan_approve_command(struct plan *plan, struct error *error)
{
    json_t *approve = json_object_get(plan->policy, "approve");
    if (!json_text_at(approve, "command"))
        return 0;
    if (secret_resolve_command(plan, approve, "command", error) < 0)
        return fail(error, "approve.command: %s", error->text);
    json_auto_t *paths = secret_command_paths(json_text_at(approve, "command"));
    JSON_EACH (path, paths)
        if (reached_through_written(json_string_value(path), NULL))
            return fail(error,
                        "approve.command: it would use %s, where a sandbox has been able to write; check "
                        "that file, and move it elsewhere",
                        json_string_value(path));
    return 0;
}

int plan_approve(struct plan *plan, struct error *error)
{
    const json_t *approve = json_object_get(plan->policy, "approve");
    JSON_EACH (loan, plan->loans)
        if (text_equal(json_text_at(loan, "deliver"), "token") &&
            (approve_confirms(approve, "push") || approve_confirms(approve, "api-write")))
            plan_notice(plan,
                        "approve.confirm cannot hold the pushes and API calls of %s, since its token enters "
                        "the sandbox",
                        json_text_at(loan, "rule"));

    AUTO_FREE char *program = program_path("stint-inside", error);
    if (!program)
        return -1;
    /* The broker runs one of these, and the next sandbox the other. */
    AUTO_FREE char *folder = path_parent(program);
    AUTO_FREE char *notifier = path_join(folder, NOTIFY_PROGRAM);
    if (json_flag_at(approve, "notify") && access(notifier, X_OK) < 0)
        plan_notice(plan,
                    "this stint was built without notifications; build it with -Dnotifications=enabled, "
                    "or answer with `stint approve`");
    json_list_add(json_list_made(plan->policy, "depends_on"), notifier);
    json_list_add(json_list_made(plan->policy, "depends_on"), program);
    mounts_add(&plan->mounts, MOUNT_BIND, INSIDE_BIN "/stint", program, 0, "stint's helper");
    return plan_approve_command(plan, error);
}
