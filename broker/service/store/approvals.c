#include "broker/service/store/approvals.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/text.h"

#define QUESTIONS_MOST 1000
/* How long an answer waits for its caller to ask again. */
#define ANSWER_KEPT_MS (60 * MS_PER_S)

static const char *id_of(const json_t *row)
{
    return json_text_or(json_object_get(row, "about"), "id", "");
}

static bool is_open(const struct shared *shared, const json_t *row)
{
    return !json_object_get(row, "allowed") && shared_now(shared) < json_number_at(row, "deadline");
}

enum approval approval_state(const struct shared *shared, const char *slot, const char **id)
{
    const json_t *row = shared_get(shared, TABLE_APPROVALS, slot);
    if (!row)
        return APPROVAL_UNASKED;
    *id = id_of(row);
    if (!json_object_get(row, "allowed"))
        return APPROVAL_WAITING;
    return json_flag_at(row, "allowed") ? APPROVAL_GIVEN : APPROVAL_REFUSED;
}

int approval_ask(struct shared *shared, const char *slot, json_t *about, int64_t timeout_ms,
                 struct error *error)
{
    json_auto_t *owned = about;
    char id[13];
    if (shared_count(shared, TABLE_APPROVALS) >= QUESTIONS_MOST || random_hex(id, sizeof(id)) < 0)
        return fail(error, "too many requests wait for an operator");
    json_object_update_new(owned, json_pack("{ss ss}", "id", id, "asked_at", clock_format(time(NULL)).text));
    shared_put(shared, TABLE_APPROVALS, slot,
               json_pack("{sO sI}", "about", owned, "deadline", shared_now(shared) + timeout_ms));
    return 0;
}

void approval_use_up(struct shared *shared, const char *slot)
{
    shared_put(shared, TABLE_APPROVALS, slot, NULL);
}

json_t *approvals_waiting(const struct shared *shared)
{
    json_t *waiting = json_object();
    const char *slot = NULL;
    json_t *row = NULL;
    json_object_foreach (shared_rows(shared, TABLE_APPROVALS), slot, row)
        if (is_open(shared, row))
            json_object_set(waiting, id_of(row), json_object_get(row, "about"));
    return waiting;
}

/* With no operator, time has run out. */
static void settle(struct shared *shared, const char *slot, const json_t *row, bool allow, json_t *who)
{
    json_t *about = json_object_get(row, "about");
    const char *said = allow ? "once" : "no";
    json_t *fields =
        json_pack("{ss sO* ss ss ss ss sO*}", "what", "mint", "target", json_object_get(about, "provider"),
                  "rule", "approve.confirm", "decision", allow ? "allow" : "deny", "answer",
                  who ? said : "none", "by", who ? "operator" : "timeout", "operator", who);
    json_object_update_missing(fields, about);
    shared_record(shared, "approval", fields);
    shared_put(shared, TABLE_APPROVALS, slot,
               json_pack("{sO sb sI}", "about", about, "allowed", allow, "until",
                         shared_now(shared) + ANSWER_KEPT_MS));
    shared_insist(shared);
}

static bool is_same_caller(const json_t *a, const json_t *b)
{
    return text_equal(json_text_at(a, "issuer"), json_text_at(b, "issuer")) &&
           text_equal(json_text_at(a, "subject"), json_text_at(b, "subject"));
}

int approval_answer(struct shared *shared, const char *id, bool allow, json_t *who, struct error *error)
{
    const char *slot = NULL;
    json_t *row = NULL;
    json_object_foreach (shared_rows(shared, TABLE_APPROVALS), slot, row) {
        if (!text_equal(id_of(row), id) || !is_open(shared, row))
            continue;
        if (allow && is_same_caller(who, json_object_get(json_object_get(row, "about"), "requester")))
            return fail(error, "that request is your own; another operator must approve it");
        settle(shared, slot, row, allow, who);
        return 0;
    }
    return fail(error, "no request with that id is waiting; see `stint admin approvals`");
}

void approvals_time_out(struct shared *shared)
{
    const char *slot = NULL;
    json_t *row = NULL;
    json_object_foreach (shared_rows(shared, TABLE_APPROVALS), slot, row)
        if (!json_object_get(row, "allowed") && !is_open(shared, row))
            settle(shared, slot, row, false, NULL);
}
