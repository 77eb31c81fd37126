/* The auditor's questions: what enforces the boundary, what is inside it, and who can change it. */
#include "common/allowed.h"
#include "common/network.h"
#include "common/path.h"
#include "common/policy/kind.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/commands/explain.h"
#include "scrubber/commands/selftest.h"
#include "scrubber/record/recorder.h"
#include "scrubber/workspace/names.h"

#include <stdlib.h>
#include <sys/utsname.h>

#define LINE_LEN (64 * KIB)

PRINTF(2, 3) static void add(json_t *lines, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    json_array_append_new(lines, json_printable(text));
}

static void add_list(json_t *lines, const char *label, json_t *items)
{
    AUTO_BUF struct buf text = BUF(LINE_LEN);
    JSON_EACH (item, items) {
        if (json_is_integer(item))
            buf_printf(&text, "%s%d", text.len ? ", " : "", (int)json_integer_value(item));
        else
            buf_printf(&text, "%s%s", text.len ? ", " : "", json_string_value(item));
    }
    if (text.len > 0)
        add(lines, "%s: %s%s", label, text.data, text.full ? ", and more" : "");
}

static void explain_enforcement(const struct plan *plan, json_t *lines)
{
    struct utsname system = {0};
    struct error error;
    (void)uname(&system);
    json_auto_t *results = selftest_run(&error);
    if (!results) {
        add(lines, "NOTHING: no sandbox can be built on this kernel (Linux %s), so `stint run` refuses: %s",
            system.release, error.text);
        return;
    }
    add(lines, "Linux %s, which the sandbox shares with the host: a fault in it is a way out",
        system.release);
    add(lines,
        "new user, mount, PID, network, IPC and cgroup namespaces, and a session and terminal of its own");
    add(lines, "nested user namespaces are %s",
        plan->nested ? "allowed (sandbox.nested, or the profile)" : "refused");
    if (plan->user.is_root)
        add(lines, "started by root, it is uid 0 inside, and an unused uid to the kernel");
    add(lines, "a confined gateway outside is the only way to the network");
    json_auto_t *held = json_array();
    json_auto_t *failed = json_array();
    JSON_EACH (result, results)
        json_array_append(json_flag_at(result, "holds") ? held : failed, json_object_get(result, "guard"));
    add_list(lines, "tested just now, with decoys", held);
    add_list(lines, "NOT SHOWN TO HOLD", failed);
}

static void explain_files(const struct plan *plan, json_t *lines)
{
    json_auto_t *groups = json_object();
    for (size_t i = 0; i < plan->mounts.count; i++) {
        const struct mount *mount = plan->mounts.items[i];
        const struct mount *parent = i > 0 ? plan->mounts.items[i - 1] : NULL;
        bool hosts = mount->kind == MOUNT_BIND;
        AUTO_FREE char *label = xasprintf("%s%s", mount->why,
                                          !hosts                                           ? ""
                                          : mount->flags & (MOUNT_WRITABLE | MOUNT_DEVICE) ? " (writable)"
                                                                                           : " (read-only)");
        if (mount->kind == MOUNT_LINK || mount->kind == MOUNT_FOLDER)
            continue;
        /* What lies in a folder that is listed for the same reason adds nothing. */
        bool implied = false;
        JSON_EACH (listed, parent ? json_object_get(groups, label) : NULL)
            implied = implied || path_below(mount->target, json_string_value(listed));
        if (!implied)
            json_list_add(json_list_made(groups, label), mount->target);
    }
    const char *label = NULL;
    json_t *targets = NULL;
    json_object_foreach (groups, label, targets)
        add_list(lines, label, targets);
    json_auto_t *skipped = json_array();
    STRV_EACH (name, skipped_folders)
        json_list_add(skipped, name);
    add_list(lines, "dependency and build folders, which are not searched for secrets", skipped);
}

static void explain_secrets(const struct plan *plan, json_t *lines)
{
    JSON_EACH (name, plan->let_in)
        add(lines, "the variable %s, which was let in on request", json_string_value(name));
    JSON_EACH (login, json_object_get(plan->home, "logins"))
        if (json_flag_at(login, "present"))
            add(lines, "the login of %s, at ~/%s; it is kept in %s", json_text_at(login, "agent"),
                json_text_at(login, "path"), json_text_at(login, "kept"));
    JSON_EACH (loan, plan->loans)
        if (text_equal(json_text_at(loan, "deliver"), "token"))
            add(lines, "the real token for %s (deliver: token)", json_text_at(loan, "repo"));
    JSON_EACH (loan, plan->loans)
        if (json_object_get(loan, "opens"))
            add(lines, "the short-lived credential from %s, once the command asks for it",
                json_text_at(loan, "provider"));
    add(lines, "a secret that looks like nothing, if it is written into a program, an alias, a skill or an "
               "MCP server's arguments");
    add(lines, "anything that is committed to the repository, or tracked in the workspace");
}

static void explain_loans(const struct plan *plan, json_t *lines)
{
    bool pushes = false;
    JSON_EACH (loan, plan->loans) {
        AUTO_FREE char *terms = loan_describe(plan->policy, loan);
        add(lines, "%s, by %s", terms, json_text_at(loan, "rule"));
        pushes = pushes || permission_rank(json_text_at(json_object_get(loan, "permissions"), "contents")) >
                               permission_rank("read");
    }
    if (json_object_get(plan->policy, "signing"))
        add(lines, "your signature on commits, and on nothing else, by `signing`");
    else if (json_array_size(plan->loans) == 0)
        add(lines, "nothing");
    if (pushes)
        add(lines,
            "a pushed branch runs in CI with CI's secrets, and a public repository is itself a way out");
}

/* network.ask opens a host in full only where nothing else opens it. */
static int width_of(const json_t *rule)
{
    return text_equal(json_text_at(rule, "rule"), NETWORK_RULE_ASK) ? 0
           : json_flag_at(rule, "read_only")                        ? 1
                                                                    : 2;
}

static void explain_network(const struct plan *plan, json_t *takers, json_t *others)
{
    /* Of several rules for one host, the widest counts. */
    json_auto_t *widest = json_object();
    JSON_EACH (rule, json_object_get(plan->network, "allow")) {
        const json_t *earlier = json_object_get(widest, json_text_at(rule, "pattern"));
        if (!earlier || width_of(rule) > width_of(earlier))
            json_object_set(widest, json_text_at(rule, "pattern"), rule);
    }
    const char *pattern = NULL;
    json_t *entry = NULL;
    json_object_foreach (widest, pattern, entry)
        add(json_flag_at(entry, "read_only") ? others : takers, "%s (%s)", pattern,
            json_text_at(entry, "rule"));
    if (json_flag_at(plan->network, "allow_any"))
        add(takers, "every public host (network.allow_any)");
    add_list(takers, "ports of the host's loopback", json_object_get(plan->network, "host_ports"));
    add_list(takers, "whoever connects to the published ports",
             policy_get(plan->policy, "sandbox", "publish"));
    if (json_array_size(others) > 0)
        add(others,
            "the URL of a read still reaches its host, and whoever can see that host's logs or counters");
    if (json_array_size(takers) == 0)
        add(takers, "none");
    if (json_array_size(others) == 0)
        add(others, "none");
}

static void explain_control(const struct plan *plan, json_t *lines)
{
    AUTO_FREE char *usual = policy_default_path();
    add(lines, "policy owner: %s", json_text_or(plan->policy, "owner", "none is named; set `owner`"));
    JSON_EACH (file, json_object_get(plan->policy, "files"))
        add(lines, "%s: %s", text_equal(json_string_value(file), POLICY_SITE_FILE) ? "root" : plan->user.name,
            json_string_value(file));
    add(lines, "%s, from outside: %s, flags, `stint allow`, `stint pin` and `stint trust`", plan->user.name,
        usual);
    JSON_EACH (ceiling, json_object_get(plan->policy, "ceilings")) {
        json_auto_t *keys = json_array();
        AUTO_FREE char *label =
            xasprintf("none of that can raise the ceiling in %s, on", json_text_at(ceiling, "file"));
        const char *key = NULL;
        json_t *value = NULL;
        json_object_foreach (ceiling, key, value)
            if (!text_equal(key, "file"))
                json_list_add(keys, key);
        add_list(lines, label, keys);
    }
    add(lines, "the command inside: nothing, for this run or a later one");
    add(lines, "the log: %s", policy_log_path(plan->policy));
    AUTO_FREE char *programs = recorder_describe(plan);
    add(lines, "%s", programs);
}

json_t *explain_boundary(const struct plan *plan)
{
    json_t *sections = json_object();
    explain_enforcement(plan, json_list_made(sections, "What enforces the boundary"));
    json_t *inside = json_list_made(sections, "What is inside");
    explain_files(plan, inside);

    json_auto_t *names = json_array();
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (plan->environment, name, value)
        json_list_add(names, name);
    add_list(inside, "variables", names);
    json_array_clear(names);
    JSON_EACH (profile, plan->profiles)
        json_list_add(names, json_text_at(profile, "name"));
    add_list(inside, "profiles", names);

    explain_secrets(plan, json_list_made(sections, "Secrets in reach"));
    explain_loans(plan, json_list_made(sections, "What can be borrowed"));
    explain_asking(plan, json_list_made(sections, "What a person is asked about"));
    json_t *takers = json_list_made(sections, "Hosts that can still take data");
    explain_network(plan, takers, json_list_made(sections, "Hosts that are only read"));
    explain_control(plan, json_list_made(sections, "Who can change it"));
    JSON_EACH (notice, plan->notices)
        add(json_list_made(sections, "Notices"), "%s", json_string_value(notice));
    return sections;
}
