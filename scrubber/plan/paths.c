/* The workspace, and the paths that the user asked to show. */
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"
#include "scrubber/plan/written.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define PATHS_MAX 1000

/* Showing one of these whole would undo the sandbox's own. */
static const char *const own_folders[] = {
    "/",       "/dev",     "/dev/pts",   "/dev/pts/*",   "/dev/shm",  "/dev/mqueue", "/etc",   "/proc",
    "/proc/*", "/run",     "/run/stint", "/run/stint/*", "/run/user", "/sys",        "/sys/*", "/tmp",
    "/var",    "/var/tmp", NULL};

static int check_showable(const char *real, const char *role, struct stat *st, struct error *error)
{
    if (stat(real, st) < 0)
        return fail(error, "cannot use %s as %s: %s; create it, or leave it out", real, role,
                    strerror(errno));
    if (S_ISSOCK(st->st_mode))
        return fail(
            error,
            "refusing %s as %s: it is a socket, and its server, such as Docker's, acts with your full "
            "authority; start the services outside, and forward their ports with --host-port",
            real, role);
    if (text_matches_any(real, own_folders) || S_ISBLK(st->st_mode))
        return fail(error, "refusing %s as %s: it would expose the host's own; use a narrower folder", real,
                    role);
    return 0;
}

/*
 * A link that a sandbox could have planted may lead elsewhere in that place, and no further. For writing it
 * may lead nowhere, since --write lifts the masks and guards of what it names.
 */
static int check_links(const char *path, const char *real, bool writable, const char *role,
                       struct error *error)
{
    json_auto_t *trail = path_trail(path);
    JSON_EACH (step, trail) {
        struct stat st;
        const char *at = json_string_value(step);
        AUTO_FREE char *folder = path_parent(at);
        if (lstat(at, &st) == 0 && S_ISLNK(st.st_mode) && written_holds(folder) &&
            (writable || !written_holds(real)))
            return fail(
                error,
                "refusing %s as %s: it leads to %s through the link %s, which a sandbox could have made; "
                "if that is right, name the target itself",
                path, role, real, at);
    }
    return 0;
}

static int add_path(struct plan *plan, const char *path, bool writable, struct error *error)
{
    const char *role = writable ? "a --write path" : "a --read path";
    AUTO_FREE char *real = path_resolved(path);
    struct stat st;
    if (check_showable(real, role, &st, error) < 0 || check_links(path, real, writable, role, error) < 0)
        return -1;
    unsigned flags = writable ? MOUNT_WRITABLE : 0;
    if (S_ISCHR(st.st_mode))
        flags = MOUNT_DEVICE;
    else if (writable)
        flags |= MOUNT_OWN;
    if (flags & MOUNT_WRITABLE)
        json_list_add(plan->writable, real);

    /* In the workspace, --read asks for a hidden file back. */
    if (writable || !path_below(real, plan->workspace.root))
        mounts_add(&plan->mounts, MOUNT_BIND, real, real, flags, role);
    if (!text_equal(path, real) && !strstr(path, "/..") && !mounts_show(&plan->mounts, path))
        mounts_add(&plan->mounts, MOUNT_LINK, path, real, MOUNT_OPTIONAL, role);
    return 0;
}

int plan_paths(struct plan *plan, struct error *error)
{
    const char *root = plan->workspace.root;
    struct stat st;
    if (check_showable(root, "the workspace", &st, error) < 0)
        return -1;
    mounts_add(&plan->mounts, MOUNT_BIND, root, root, MOUNT_WRITABLE | MOUNT_OWN, "the workspace");
    json_list_add(plan->writable, root);

    json_t *readable = policy_get(plan->policy, "sandbox", "read");
    json_t *writable = policy_get(plan->policy, "sandbox", "write");
    if (json_array_size(readable) + json_array_size(writable) > PATHS_MAX)
        return fail(error,
                    "the policy and the flags name over %d paths to read or write; name a folder above them",
                    PATHS_MAX);
    JSON_EACH (path, readable)
        if (add_path(plan, json_string_value(path), false, error) < 0)
            return -1;
    JSON_EACH (path, writable)
        if (add_path(plan, json_string_value(path), true, error) < 0)
            return -1;
    return 0;
}
