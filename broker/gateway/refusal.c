#include "broker/gateway/refusal.h"

#include "broker/gateway/record.h"
#include "common/network.h"

#include <stdio.h>

static const struct {
    const char *rule;
    const char *reason;
    bool allowable;
} denials[] = {
    [DENIAL_UNLISTED] = {"network.allow", "it is not an allowed host and port", true},
    [DENIAL_METADATA] = {"builtin.metadata", "it leads to a cloud metadata service", false},
    [DENIAL_UNUSABLE] = {"builtin.address", "it does not lead to the address of a server", false},
    [DENIAL_LOOPBACK] = {"builtin.loopback", "it leads to the loopback of the machine outside", false},
    [DENIAL_NOT_PUBLIC] = {NETWORK_RULE_ANY, "it leads to a private address, and is not listed", true},
};

void refusal_set(struct refusal *refusal, enum http_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    refusal->status = status;
    (void)snprintf(refusal->text, sizeof(refusal->text), "%s", text);
}

static void record(struct gateway *gateway, const char *what, const char *target, enum denial denial)
{
    record_denial(gateway->records,
                  json_pack("{ss so ss ss sb}", "what", what, "target", json_printable(target), "reason",
                            denials[denial].reason, "rule", denials[denial].rule, "allowable",
                            denials[denial].allowable));
}

static char *remedy(const struct endpoint *target, enum denial denial)
{
    if (denial == DENIAL_LOOPBACK)
        return xasprintf("To reach a service there, the user can start the run with `--host-port %u`, or add "
                         "the port to sandbox.host_ports in the policy; it is then localhost:%u inside.",
                         target->port, target->port);
    if (!denials[denial].allowable)
        return xstrdup("No setting allows this. Credentials come from the grants in stint's policy.");

    struct endpoint_text pattern = endpoint_format_pattern(target);
    return xasprintf("This cannot be changed from inside the sandbox. If it is needed, ask the user to run "
                     "`stint allow %s` outside, to start the run with `--allow %s`, or to add it to "
                     "network.allow in the policy.",
                     pattern.text, pattern.text);
}

void deny_connection(struct gateway *gateway, const struct endpoint *target, enum denial denial,
                     struct refusal *refusal)
{
    struct endpoint_text name = endpoint_format(target, 0);
    record(gateway, "connect", name.text, denial);

    AUTO_FREE char *instead = remedy(target, denial);
    refusal_set(refusal, HTTP_STATUS_FORBIDDEN, "refused a connection to %s: %s (rule %s).\n%s%s%s",
                name.text, denials[denial].reason, denials[denial].rule, instead,
                gateway->owner ? "\nThe policy's owner: " : "", gateway->owner ? gateway->owner : "");
}

void deny_unapproved(struct gateway *gateway, const struct endpoint *target, const json_t *reply,
                     struct refusal *refusal)
{
    struct endpoint_text name = endpoint_format(target, 0);
    const char *why = json_text_at(reply, "error");
    record_denial(gateway->records,
                  json_pack("{ss ss ss ss ss*}", "what", "connect", "target", name.text, "reason", why,
                            "rule", NETWORK_RULE_ASK, "approval", json_text_at(reply, "approval")));
    refusal_set(refusal, HTTP_STATUS_FORBIDDEN,
                "a connection to %s needs a yes (rule " NETWORK_RULE_ASK "), and %s", name.text, why);
}

void deny_name(struct gateway *gateway, const char *name, enum denial denial)
{
    record(gateway, "resolve", name, denial);
}
