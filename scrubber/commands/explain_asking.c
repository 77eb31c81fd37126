/* What `stint explain` says of approvals. */
#include "common/clock.h"
#include "common/network.h"
#include "common/policy/approve.h"
#include "common/policy/loans.h"
#include "common/text.h"
#include "scrubber/commands/explain.h"

static void explain_occasions(const struct plan *plan, const json_t *approve, json_t *lines)
{
    static const char *const confirmed[][2] = {
        {"mint", "each new credential, but for static secrets and tokens that only read and stay outside"},
        {"push", "each push that the gateway judges"},
        {"api-write", "each write to a forge's API that the gateway judges"},
    };
    JSON_EACH (loan, plan->loans)
        if (text_equal(json_text_at(loan, "otherwise"), "ask") && loan_writes(loan))
            json_array_append_new(
                lines, json_sprintf("pushes and API writes to %s that lie outside the rules (otherwise: ask)",
                                    json_text_at(loan, "repo")));
    JSON_EACH (entry, json_object_get(plan->network, "allow"))
        if (text_equal(json_text_at(entry, "rule"), NETWORK_RULE_ASK))
            json_array_append_new(lines, json_sprintf("connections to %s (" NETWORK_RULE_ASK ")",
                                                      json_text_at(entry, "pattern")));
    for (size_t i = 0; i < ARRAY_SIZE(confirmed); i++)
        if (approve_confirms(approve, confirmed[i][0]))
            json_array_append_new(lines, json_sprintf("%s (approve.confirm)", confirmed[i][1]));
    JSON_EACH (pattern, json_object_get(approve, "tools"))
        json_array_append_new(
            lines, json_sprintf("tool calls like %s, if the agent's hook reports them (approve.tools)",
                                json_string_value(pattern)));
    json_array_append_new(lines, json_sprintf("whatever the command itself puts to `stint ask`"));
}

void explain_asking(const struct plan *plan, json_t *lines)
{
    const json_t *approve = json_object_get(plan->policy, "approve");
    explain_occasions(plan, approve, lines);
    if (approve_is_unattended(approve)) {
        json_array_append_new(
            lines,
            json_sprintf(
                "NOBODY IS ASKED: this is CI, and there is no approve.command, so each is a no at once"));
        return;
    }
    json_array_append_new(lines,
                          json_sprintf("you answer through `stint approve`%s%s; no answer in %s is a no",
                                       approve_notifies(approve) ? ", or a desktop notification" : "",
                                       json_text_at(approve, "command") ? ", or approve.command" : "",
                                       duration_format(approve_timeout(approve)).text));
}
