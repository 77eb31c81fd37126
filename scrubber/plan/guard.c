/* The last look at a plan: nothing that stint depends on may be writable inside, and no key or state visible.
 */
#include "common/init.h"
#include "common/log_files.h"
#include "common/path.h"
#include "common/policy/kind.h"
#include "common/policy/policy.h"
#include "common/source_ref.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"
#include "scrubber/plan/secrets.h"
#include "scrubber/plan/written.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum exposure {
    NOT_WRITABLE,
    NOT_VISIBLE,
    NOT_VISIBLE_IN_PART, /* Nor may any folder in it show. */
};

struct source {
    const struct mount *mount;
    struct stat st;
};

struct guard {
    const struct plan *plan;
    struct source *sources;
    size_t count;
    json_t *cleared; /* The set of paths that are known to be no mount's source. */
    struct error *error;
};

/* By identity, so that a second mount of the same folder is known for what it is. */
static const struct mount *mount_of(const struct guard *guard, const char *path, bool writable_only)
{
    struct stat st;
    if (json_object_get(guard->cleared, path) || lstat(path, &st) < 0)
        return NULL;
    bool is_source = false;
    for (const struct source *source = guard->sources; source < guard->sources + guard->count; source++) {
        if (source->st.st_dev != st.st_dev || source->st.st_ino != st.st_ino)
            continue;
        if (!writable_only || (source->mount->flags & MOUNT_WRITABLE))
            return source->mount;
        is_source = true;
    }
    if (!is_source)
        json_object_set_new_nocheck(guard->cleared, path, json_true());
    return NULL;
}

static const struct mount *mount_on_way(const struct guard *guard, const char *path, bool writable_only)
{
    json_auto_t *trail = path_trail(path);
    JSON_EACH (step, trail) {
        const struct mount *mount = mount_of(guard, json_string_value(step), writable_only);
        if (mount)
            return mount;
    }
    return NULL;
}

static int protect(const struct guard *guard, const char *path, const char *what, enum exposure exposure)
{
    const struct mount *mount = mount_on_way(guard, path, true);
    if (!mount && exposure != NOT_WRITABLE) {
        AUTO_FREE char *real = path_resolved(path);
        mount = mount_on_way(guard, real, false);
        for (size_t i = 0; !mount && exposure == NOT_VISIBLE_IN_PART && i < guard->count; i++)
            if (path_below(guard->sources[i].mount->source, real))
                mount = guard->sources[i].mount;
    }
    if (!mount)
        return 0;
    return fail(guard->error, "refusing %s (%s): the command could %s %s, %s; %s", mount->source, mount->why,
                mount->flags & MOUNT_WRITABLE ? "change" : "read", what, path,
                path_below(guard->plan->user.home, mount->source)
                    ? "use a project's own folder"
                    : "use a narrower folder, or move that elsewhere");
}

static bool is_data(const char *path)
{
    char head[4] = {0};
    struct stat st;
    if (path_below(path, "/usr") || stat(path, &st) < 0 || !S_ISREG(st.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool program = fd < 0 || (read(fd, head, sizeof(head)) > 0 &&
                              (memcmp(head, "#!", 2) == 0 || memcmp(head, ELFMAG, SELFMAG) == 0));
    return !(st.st_mode & S_IXUSR) || !program;
}

static int protect_secret(const struct guard *guard, const char *reference)
{
    if (ref_file(reference))
        return protect(guard, ref_file(reference), "a key", NOT_VISIBLE);
    if (text_after(reference, "keyring:")) {
        AUTO_FREE char *data = xdg_folder("XDG_DATA_HOME", ".local/share");
        AUTO_FREE char *keyrings = path_join(data, "keyrings");
        return protect(guard, keyrings, "the keyring", NOT_VISIBLE_IN_PART);
    }
    json_auto_t *paths = secret_command_paths(reference);
    JSON_EACH (item, paths) {
        /* A plain file that the command is given may be the key itself. */
        const char *path = json_string_value(item);
        bool data = is_data(path);
        if (protect(guard, path, "what a key's command uses", data ? NOT_VISIBLE : NOT_WRITABLE) < 0)
            return -1;
    }
    return 0;
}

static int protect_logins(const struct guard *guard, const char *const *places)
{
    for (; places && *places; places++) {
        const char *place = (*places)[0] == '$' ? getenv(*places + 1) : *places;
        AUTO_FREE char *path = place && place[0] ? path_absolute(place, "/") : NULL;
        if (path && protect(guard, path, "the login that a source uses", NOT_VISIBLE_IN_PART) < 0)
            return -1;
    }
    return 0;
}

/* A reference with all that it leads to: a module, the secret that it ends with, and a cloud tool's login. */
static int protect_reference(const struct guard *guard, const json_t *entry)
{
    const char *whole = json_text_at(entry, "reference");
    json_auto_t *token = pkcs11_ref_parts(whole);
    if (token && protect(guard, json_text_at(token, "module"), "a key's module", NOT_WRITABLE) < 0)
        return -1;
    const json_t *settings = policy_get(guard->plan->policy, "providers", json_text_at(entry, "provider"));
    const struct provider_kind *kind =
        text_after(whole, "aws-kms:") ? provider_kind_named("aws") : provider_kind_of(settings);
    if (kind && text_after(ref_innermost(whole), "command:") && protect_logins(guard, kind->logins) < 0)
        return -1;
    return protect_secret(guard, ref_innermost(whole));
}

static int protect_policy(const struct guard *guard)
{
    const json_t *policy = guard->plan->policy;
    /* A policy that is absent could be planted for the next run. */
    AUTO_FREE char *usual = policy_default_path();
    json_auto_t *files = json_pack("[s o]", POLICY_SITE_FILE, json_bytes(usual));
    json_array_extend(files, json_object_get(policy, "files"));
    json_array_extend(files, json_object_get(policy, "depends_on"));
    json_array_append(files, policy_get(policy, "network", "ca_file"));
    JSON_EACH (file, files)
        if (protect(guard, json_string_value(file), "the policy", NOT_WRITABLE) < 0)
            return -1;

    const char *approver = json_string_value(policy_get(policy, "approve", "command"));
    if (approver && protect_secret(guard, approver) < 0)
        return fail(guard->error, "approve.command: %s", guard->error->text);

    const json_t *signing = json_object_get(policy, "signing");
    if (signing &&
        (protect(guard, json_text_at(signing, "secret"), "the signing key", NOT_VISIBLE_IN_PART) < 0 ||
         protect(guard, json_text_at(signing, "named"), "the signing key", NOT_WRITABLE) < 0))
        return -1;

    json_auto_t *references = secret_references(policy);
    JSON_EACH (entry, references)
        if (protect_reference(guard, entry) < 0)
            return -1;
    JSON_EACH (loan, guard->plan->loans)
        if (secrets_refuse_planted(policy, json_text_at(loan, "provider"), guard->error) < 0)
            return -1;
    return 0;
}

static int protect_log_folders(const struct guard *guard, const char *state)
{
    const char *log = policy_log_path(guard->plan->policy);
    AUTO_FREE char *folder = log_file(log, "");
    if (path_below(folder, state))
        return 0;
    AUTO_FREE char *runs = log_runs_folder(log);
    return protect(guard, folder, "the log's folder", NOT_VISIBLE_IN_PART) < 0
               ? -1
               : protect(guard, runs, "the files of earlier runs", NOT_VISIBLE_IN_PART);
}

static int protect_all(const struct guard *guard)
{
    const struct plan *plan = guard->plan;
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    /* By a link, perhaps, which the next launch will follow too. NOLINTNEXTLINE(performance-no-int-to-ptr) */
    AUTO_FREE char *started_as = path_absolute((const char *)getauxval(AT_EXECFN), plan->workspace.cwd);
    AUTO_FREE char *state = state_folder();
    AUTO_FREE char *runtime = runtime_folder();
    AUTO_FREE char *private_programs = path_parent(plan->init_path);
    AUTO_FREE char *hooks = path_join(private_programs, CREDENTIAL_PROGRAM);
    const struct {
        const char *path, *what;
        enum exposure exposure;
    } treasures[] = {
        {home_folder(), "your home", NOT_WRITABLE},
        {plan->user.account_home, "your home", NOT_WRITABLE},
        {state, "stint's state", NOT_VISIBLE_IN_PART},
        {runtime, "stint's runtime folder", NOT_VISIBLE_IN_PART},
        {policy_log_path(plan->policy), "the log", NOT_VISIBLE},
        {self ? self : plan->helper_path, "stint's programs", NOT_WRITABLE},
        {started_as, "stint's programs", NOT_WRITABLE},
        {plan->helper_path, "stint's programs", NOT_WRITABLE},
        {plan->broker_path, "stint's programs", NOT_WRITABLE},
        {plan->gateway_path, "stint's programs", NOT_WRITABLE},
        {plan->init_path, "stint's programs", NOT_WRITABLE},
        {hooks, "stint's programs", NOT_WRITABLE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(treasures); i++)
        if (protect(guard, treasures[i].path, treasures[i].what, treasures[i].exposure) < 0)
            return -1;
    return protect_log_folders(guard, state) < 0 ? -1 : protect_policy(guard);
}

int plan_guard(struct plan *plan, struct error *error)
{
    AUTO_FREE struct source *sources = xcalloc(plan->mounts.count, sizeof(*sources));
    json_auto_t *cleared = json_object();
    struct guard guard = {.plan = plan, .cleared = cleared, .sources = sources, .error = error};
    for (size_t i = 0; i < plan->mounts.count; i++) {
        const struct mount *mount = plan->mounts.items[i];
        struct source *source = &sources[guard.count];
        source->mount = mount;
        if (mount->kind == MOUNT_BIND && !(mount->flags & (MOUNT_DEVICE | MOUNT_FROM_STATE)) &&
            stat(mount->source, &source->st) == 0)
            guard.count++;
    }
    return protect_all(&guard);
}
