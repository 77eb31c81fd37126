/* The command line's additions to the policy, checked as the policy's own values are. */
#include "common/policy/policy.h"
#include "scrubber/plan/plan.h"

const struct option_spec plan_options[] = {
    {"repo", "[HOST/]OWNER/NAME", "lend for this repository, in place of the pinned origin"},
    {"env", "NAME", "let this variable in"},
    {"read", "PATH", "show this path, read-only"},
    {"write", "PATH", "show this path, writable"},
    {"allow", "HOST[:PORT]", "let the command reach this host"},
    {"publish", "PORT", "make this port of the sandbox a port of the host's loopback"},
    {"host-port", "PORT", "make this port of the host's loopback a port of the sandbox"},
    {"profile", "NAME", "add an agent's or a registry's profile; none, for not even the command's own"},
    {"fresh", NULL, "start this workspace's home anew, empty"},
    {"transcript", NULL, "keep what the terminal shows, beside the log"},
    {"quiet", NULL, "leave out the lines at the start and the end"},
    OPTION_CONFIG,
    {0},
};

static const struct flag {
    const char *name;
    const struct type *type;
    const char *section, *key;
} flags[] = {
    {"repo", &type_repo, "run", "repos"},
    {"env", &type_variable, "sandbox", "env"},
    {"read", &type_path, "sandbox", "read"},
    {"write", &type_path, "sandbox", "write"},
    {"allow", &type_host_pattern, "run", "allow"},
    {"publish", &type_port, "sandbox", "publish"},
    {"host-port", &type_port, "sandbox", "host_ports"},
};

int plan_flags(struct plan *plan, struct error *error)
{
    const struct reader reader = {.folder = plan->workspace.cwd};
    for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++) {
        JSON_EACH (given, json_object_get(plan->options, flag->name)) {
            json_t *value = flag->type->convert(json_string_value(given), &reader);
            if (!value)
                return fail(error, "--%s is not valid; write %s", flag->name, flag->type->expected);
            json_array_append_new(json_list_made(json_object_made(plan->policy, flag->section), flag->key),
                                  value);
        }
    }
    return 0;
}
