#include "broker/borrow.h"

#include "common/policy/approve.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/text.h"

#include <stdlib.h>

struct held {
    struct broker *broker;
    size_t index;
    const json_t *loan;
    json_t *requester;
    borrow_done *done;
    void *data;
};

/* Nothing is minted of a static secret. And a token that only reads, and stays outside, is a read. */
static bool needs_yes(const json_t *policy, const json_t *loan)
{
    const json_t *settings = policy_get(policy, "providers", json_text_at(loan, "provider"));
    return approve_confirms(json_object_get(policy, "approve"), "mint") &&
           !text_equal(json_text_at(settings, "type"), "static") &&
           !(text_equal(json_text_at(loan, "deliver"), "proxy") && !loan_writes(loan));
}

static json_t *question_for(const json_t *policy, const struct mint_request *mint, size_t index,
                            const json_t *requester)
{
    const char *provider = json_text_at(mint->loan, "provider");
    AUTO_FREE char *title = xasprintf("Lend a credential from %s", provider);
    AUTO_FREE char *terms = loan_describe(policy, mint->loan);
    json_t *question = question_new("mint", "approve.confirm", json_string(provider), title);
    question_add_facts(
        question, json_pack("{ss sO*}", "provider", provider, "repo", json_object_get(mint->loan, "repo")));
    question_add_line(question, "%s, by %s", terms, json_text_at(mint->loan, "rule"));
    if (mint->variant)
        question_add_line(question, "for %s", mint->variant);
    question_add_line(question, "asked for through: %s", json_text_or(requester, "via", ""));
    question_bind(question, "this credential and its renewals", json_integer((json_int_t)index), NULL);
    json_object_set_new(question, "repeatable", json_true());
    return question;
}

static void on_answered(void *data, const struct verdict *verdict)
{
    AUTO_FREE struct held *held = data;
    if (verdict->yes) {
        json_object_set_new(held->requester, "approval", json_string(verdict->id));
        lender_borrow(held->broker->lender, held->index, held->requester, held->done, held->data);
        return;
    }
    AUTO_FREE char *reason = xasprintf("a credential from %s needs a yes (rule approve.confirm), and %s",
                                       json_text_at(held->loan, "provider"), verdict->why);
    ledger_deny(&held->broker->ledger,
                json_pack("{ss sO sO* ss ss ss* so}", "what", "mint", "provider",
                          json_object_get(held->loan, "provider"), "repo",
                          json_object_get(held->loan, "repo"), "rule", "approve.confirm", "reason", reason,
                          "approval", verdict->id, "requester", held->requester));
    held->done(held->data, NULL, reason);
}

bool broker_borrow(struct broker *broker, size_t index, json_t *requester, borrow_done *done, void *data)
{
    const json_t *policy = json_object_get(broker->brief, "policy");
    const struct mint_request *mint = lender_would_mint(broker->lender, index);
    if (!mint || !needs_yes(policy, mint->loan)) {
        lender_borrow(broker->lender, index, requester, done, data);
        return false;
    }
    struct held *held = xcalloc(1, sizeof(*held));
    *held = (struct held){broker, index, mint->loan, requester, done, data};
    return approvals_ask(broker->approvals, question_for(policy, mint, index, requester), on_answered, held);
}
