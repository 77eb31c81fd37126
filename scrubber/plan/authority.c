/* Has the sandbox trust the CA of common/authority.h, which the first launch that needs it has made. */
#include "common/authority.h"

#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"
#include "scrubber/plan/secrets.h"

#include <unistd.h>

static void have_it_made(const struct plan *plan)
{
    json_auto_t *variables = broker_environment(plan);
    AUTO_FREE const char **env = json_list_texts(variables);
    pid_t pid = process_start(&(struct process_spec){plan->broker_path,
                                                     (const char *const[]){"stint-broker", "authority", NULL},
                                                     env, (int[]){-1, -1, STDERR_FILENO}, 3});
    if (pid > 0)
        (void)process_wait(pid);
}

int plan_commit_authority(struct plan *plan, struct error *error)
{
    if (!json_object_get(plan->network, "roots"))
        return 0;
    AUTO_CLOSE int folder = state_open(AUTHORITY_FOLDER, error);
    if (folder < 0)
        return -1;
    json_auto_t *current = authority_current(folder);
    if (!current) {
        have_it_made(plan);
        current = authority_current(folder);
    }
    if (!current)
        return fail(error,
                    "%s could not make the CA with which the gateway reads requests; check that it runs",
                    plan->broker_path);

    json_object_set(plan->network, "authority", json_object_get(current, "id"));
    for (size_t i = 0; i < plan->mounts.count; i++)
        if (text_equal(plan->mounts.items[i]->target, AUTHORITY_BUNDLE) &&
            buf_printf(&plan->mounts.items[i]->content, "%s\n", json_text_at(current, "certificate")) < 0)
            return fail(error, "the trusted certificates are too large; shorten network.ca_file");
    return 0;
}
