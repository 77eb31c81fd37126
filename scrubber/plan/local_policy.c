#include "scrubber/plan/local_policy.h"

#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/policy/sections.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define FILE_MAX (256 * KIB)
#define NARROWINGS_MAX 64

int local_policy_read(const struct workspace *workspace, struct local_policy *local, struct error *error)
{
    AUTO_FREE char *path = path_join(workspace->root, LOCAL_POLICY_FILE);
    AUTO_BUF struct buf content = BUF(FILE_MAX);
    if (read_file_no_links(AT_FDCWD, path, &content) < 0) {
        if (errno == ENOENT)
            return 0;
        return fail(error, "cannot read %s: %s; it must be a regular file, not a link, of at most %zu KiB",
                    path, strerror(errno), FILE_MAX / KIB);
    }
    local->digest = digest_of(content.data, content.len);
    local->layer = policy_parse(path, &content, &type_workspace_policy, NULL, error);
    return local->layer ? 0 : -1;
}

void local_policy_clear(struct local_policy *local)
{
    json_decref(TAKE(local->layer));
}

static json_t *narrowing_of(const json_t *layer)
{
    json_t *hide = policy_get(layer, "sandbox", "hide");
    json_t *narrowing = json_pack("{so* so*}", "ceiling", json_deep_copy(json_object_get(layer, "ceiling")),
                                  "sandbox", hide ? json_pack("{sO}", "hide", hide) : NULL);
    if (json_is_false(policy_get(layer, "sandbox", "nested")))
        json_object_set_new(json_object_made(narrowing, "ceiling"), "nested", json_false());
    return narrowing;
}

static bool widens(const json_t *layer)
{
    size_t narrowing_keys = (size_t)(policy_get(layer, "sandbox", "hide") != NULL) +
                            json_is_false(policy_get(layer, "sandbox", "nested"));
    return json_object_size(json_object_get(layer, "network")) > 0 ||
           json_object_size(json_object_get(layer, "sandbox")) > narrowing_keys;
}

void local_policy_trust(struct workspace *workspace, const struct local_policy *local)
{
    json_auto_t *narrowing = narrowing_of(local->layer);
    json_object_set_new(workspace->record, "trusted", json_string(local->layer ? local->digest.hex : ""));
    json_object_set_new(workspace->record, "narrowings",
                        json_pack("[O*]", json_object_size(narrowing) ? narrowing : NULL));
}

/* Whatever the file has narrowed is remembered, so that a sandbox cannot widen the next run by editing it. */
static int apply_narrowings(struct plan *plan, const json_t *current, struct error *error)
{
    json_t *record = plan->workspace.record;
    bool known = json_object_size(current) == 0;
    JSON_EACH (narrowing, json_object_get(record, "narrowings")) {
        known = known || json_equal(narrowing, current);
        if (!json_equal(narrowing, current))
            plan_notice(plan, "limits from an earlier " LOCAL_POLICY_FILE
                              " still apply; if you lifted them yourself, run `stint trust`");
    }
    if (!known && json_array_size(json_object_get(record, "narrowings")) >= NARROWINGS_MAX)
        return fail(error,
                    LOCAL_POLICY_FILE " has changed %d times unchecked; read it, then run `stint trust`",
                    NARROWINGS_MAX);
    if (!known)
        json_array_append_new(json_list_made(record, "narrowings"), json_deep_copy(current));
    JSON_EACH (narrowing, json_object_get(record, "narrowings")) {
        json_auto_t *copy = json_deep_copy(narrowing);
        policy_add(plan->policy, copy, LOCAL_POLICY_FILE);
    }
    return 0;
}

int plan_local_policy(struct plan *plan, struct error *error)
{
    CLEANUP(local_policy_clear) struct local_policy local = {0};
    if (local_policy_read(&plan->workspace, &local, error) < 0)
        return -1;
    json_auto_t *narrowing = narrowing_of(local.layer);
    if (apply_narrowings(plan, narrowing, error) < 0)
        return -1;
    if (!widens(local.layer))
        return 0;
    if (!text_equal(json_text_at(plan->workspace.record, "trusted"), local.digest.hex)) {
        plan_notice(plan, LOCAL_POLICY_FILE " asks for more than your policy gives, and that part is left "
                                            "out; read it, then run `stint trust`");
        return 0;
    }
    json_object_del(local.layer, "ceiling");
    policy_add(plan->policy, local.layer, LOCAL_POLICY_FILE);
    return 0;
}
