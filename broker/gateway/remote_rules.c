#include "broker/gateway/remote_rules.h"

#include "common/clock.h"
#include "common/policy/lower.h"
#include "common/text.h"

#define HELD_LEAST_MS MS_PER_S

/*
 * The loan also gets:
 *
 *   local          itself, as the local policy has it
 *   rules          the service's, as they last came
 *   rules_born_ms  when the token that brought them was minted
 *   rules_end_ms   when to ask again
 */

static bool lacks_rules(const json_t *loan)
{
    return json_flag_at(loan, "remote") && clock_elapsed_ms() >= json_number_at(loan, "rules_end_ms");
}

static void judge_anew(struct exchange *exchange)
{
    exchange->loan = NULL;
    exchange->review = NULL;
    buf_clear(&exchange->secret);
    /* A body is gathered only once. */
    (exchange->after_json ? exchange->after_json : judge_forge)(exchange);
}

bool remote_rules_awaited(struct exchange *exchange)
{
    const json_t *loan = exchange->loan;
    /* No rule binds a token that enters the sandbox, and the broker lets in only those that the service does.
     */
    if (!lacks_rules(loan) || text_equal(json_text_at(loan, "deliver"), "token"))
        return false;
    exchange_borrow(exchange, judge_anew);
    return true;
}

static void apply(json_t *loan, json_t *rules)
{
    if (!json_object_get(loan, "local"))
        json_object_set_new(loan, "local", json_copy(loan));
    const json_t *local = json_object_get(loan, "local");
    bool asks = text_equal(json_text_at(local, "otherwise"), "ask") &&
                text_equal(json_text_or(rules, "otherwise", "ask"), "ask");
    json_object_del(loan, "push");
    json_object_update_new(loan, json_pack("{sO sO* sO* ss so}", "rules", rules, "push",
                                           json_object_get(rules, "push"), "push_within",
                                           json_object_get(local, "push"), "otherwise", asks ? "ask" : "deny",
                                           "permissions",
                                           permissions_lower(json_object_get(local, "permissions"),
                                                             json_object_get(rules, "permissions"))));
}

bool remote_rules_take(struct exchange *exchange, const json_t *reply)
{
    json_t *loan = exchange->loan;
    json_t *rules = json_object_get(reply, "rules");
    if (!rules)
        return true;
    int64_t least = clock_elapsed_ms() + HELD_LEAST_MS;
    int64_t end = json_number_at(reply, "lent_until_ms");
    json_object_set_new(loan, "rules_end_ms", json_integer(end > least ? end : least));
    /* A loan has a token for reading and one for writing. The younger knows better. */
    if (json_number_at(reply, "born_ms") < json_number_at(loan, "rules_born_ms"))
        return true;
    json_object_set(loan, "rules_born_ms", json_object_get(reply, "born_ms"));
    if (json_equal(rules, json_object_get(loan, "rules")))
        return true;
    bool judged = json_object_get(loan, "rules") && exchange->next != judge_anew &&
                  !text_equal(json_text_at(loan, "deliver"), "token");
    apply(loan, rules);
    return !judged;
}
