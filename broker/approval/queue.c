#include "broker/approval/courier.h"
#include "broker/approval/ticket.h"
#include "common/clock.h"
#include "common/policy/approve.h"
#include "common/text.h"

#include <stdlib.h>
#include <unistd.h>

#define REQUESTS_MOST 2000 /* In one run. They bound its records. */
#define SHARERS_MOST 4096
#define SHOWN_MAX (60 * KIB) /* So that it fits a line of common/wire.h. */
#define UNUSED_YES_MS (MS_PER_S * 60 * 5)

struct approvals *approvals_new(struct event_base *base, const json_t *settings, const char *place,
                                struct ledger *ledger)
{
    struct approvals *approvals = xcalloc(1, sizeof(*approvals));
    *approvals = (struct approvals){.base = base, .settings = settings, .place = place, .ledger = ledger};
    TAILQ_INIT(&approvals->requests);
    return approvals;
}

static void remember(struct ticket *request, const struct answer *answer, const char *why)
{
    struct memory *memory = &request->approvals->memory;
    int64_t now = clock_elapsed_ms();
    json_auto_t *kept = json_pack("{ss ss*}", "id", request->id, "why", why);
    if (why)
        memory_note_refusal(memory, now);
    if (answer->kind == ANSWER_ONCE && LIST_EMPTY(&request->askers))
        memory_keep(memory, request->exact.hex, TAKE(kept), now + UNUSED_YES_MS);
    else if (answer->kind == ANSWER_MINUTES)
        memory_keep(memory, request->scope.hex, TAKE(kept), now + answer->seconds * MS_PER_S);
    else if (answer->kind == ANSWER_RUN || answer->kind == ANSWER_NO || text_equal(answer->by, "ci"))
        memory_keep(memory, request->scope.hex, TAKE(kept), 0);
}

/* A single yes goes to the latest asker: the earlier ones have most likely given up. */
static void tell_askers(struct ticket *request, struct verdict verdict, bool single)
{
    for (struct asker *asker = TAKE(request->askers.lh_first); asker;) {
        AUTO_FREE struct asker *told = asker;
        asker = LIST_NEXT(told, link);
        told->done(told->data, &verdict);
        if (single && verdict.yes)
            verdict = (struct verdict){.id = verdict.id,
                                       .why = "the user's yes was for once, and an equal request used it"};
    }
}

/* Ends a request. If its record cannot be written, that is a no. */
static int settle(struct ticket *request, const struct answer *answer, struct error *error)
{
    struct approvals *approvals = request->approvals;
    TAILQ_REMOVE(&approvals->requests, request, link);
    AUTO_FREE char *why = answer_is_yes(answer) ? NULL : ticket_explain(request, answer);
    int r = ticket_record(request, answer, why, error);
    approvals->ledger->dropped += r < 0;
    if (r < 0 && !why)
        why = xstrdup("the user's yes could not be put on record");
    else
        remember(request, answer, why);
    tell_askers(request, (struct verdict){!why, request->id, why},
                answer->kind == ANSWER_ONCE && !json_flag_at(request->question, "repeatable"));
    ticket_free(request);
    return r;
}

static void leave_unanswered(struct ticket *request, const char *by)
{
    struct error ignored;
    (void)settle(request, &(struct answer){.kind = ANSWER_NONE, .by = by}, &ignored);
}

static void on_timeout(UNUSED int fd, UNUSED short what, void *request)
{
    leave_unanswered(request, "timeout");
}

static void record_unasked(struct approvals *approvals)
{
    struct error ignored;
    if (approvals->unasked > 0 && audit_append(&approvals->ledger->audit, "approval",
                                               json_pack("{ss ss sI}", "what", "flood", "decision", "deny",
                                                         "count", (json_int_t)approvals->unasked),
                                               AUDIT_WRITTEN, &ignored) < 0)
        approvals->ledger->dropped++;
    approvals->unasked = 0;
}

static bool is_cut_off(const struct approvals *approvals)
{
    return approvals->asked >= REQUESTS_MOST || memory_is_cut_off(&approvals->memory, clock_elapsed_ms());
}

static size_t count_waiting(const struct approvals *approvals)
{
    size_t count = 0;
    const struct ticket *request = NULL;
    TAILQ_FOREACH (request, &approvals->requests, link)
        count++;
    return count;
}

/* Why nobody is asked about a new request, as `by` has it; or NULL once somebody is. */
static const char *put_to_people(struct ticket *request, size_t others)
{
    struct approvals *approvals = request->approvals;
    struct error error;
    if (approve_is_unattended(approvals->settings))
        return "ci";
    if (memory_trips(&approvals->memory, others, clock_elapsed_ms())) {
        ticket_announce_flood(request);
        return "flood";
    }
    request->timer = evtimer_new(approvals->base, on_timeout, request);
    if (!request->timer ||
        evtimer_add(request->timer, &(struct timeval){.tv_sec = approve_timeout(approvals->settings)}) < 0)
        return "timeout";
    if (ticket_announce(request, &error) == 0)
        return NULL;
    say("%s, which counts as a no", error.text);
    return "command";
}

static void join(struct ticket *request, approval_done *done, void *data)
{
    struct asker *asker = xcalloc(1, sizeof(*asker));
    *asker = (struct asker){.done = done, .data = data};
    LIST_INSERT_HEAD(&request->askers, asker, link);
}

/* Returns whether it waits. */
static bool enqueue(struct ticket *request, approval_done *done, void *data)
{
    struct approvals *approvals = request->approvals;
    size_t others = count_waiting(approvals);
    record_unasked(approvals);
    approvals->asked++;
    join(request, done, data);
    TAILQ_INSERT_TAIL(&approvals->requests, request, link);
    const char *by = put_to_people(request, others);
    if (by)
        leave_unanswered(request, by);
    return !by;
}

static bool answer_from_memory(const struct ticket *request, approval_done *done, void *data)
{
    struct memory *memory = &request->approvals->memory;
    json_auto_t *kept = memory_recall(memory, request->scope.hex, clock_elapsed_ms());
    if (!kept) {
        kept = memory_recall(memory, request->exact.hex, clock_elapsed_ms());
        memory_drop(memory, request->exact.hex);
    }
    if (kept)
        done(data, &(struct verdict){!json_text_at(kept, "why"), json_text_at(kept, "id"),
                                     json_text_at(kept, "why")});
    return kept != NULL;
}

static void refuse_unasked(const struct ticket *request, const char *by, approval_done *done, void *data)
{
    AUTO_FREE char *why = ticket_explain(request, &(struct answer){.kind = ANSWER_NONE, .by = by});
    request->approvals->unasked += text_equal(by, "flood");
    done(data, &(struct verdict){.why = why});
}

static struct ticket *find_equal(const struct ticket *wanted)
{
    struct ticket *request = TAILQ_FIRST(&wanted->approvals->requests);
    while (request && !text_equal(request->exact.hex, wanted->exact.hex))
        request = TAILQ_NEXT(request, link);
    return request;
}

bool approvals_ask(struct approvals *approvals, json_t *question, approval_done *done, void *data)
{
    struct ticket *request = ticket_new(approvals, question);
    struct ticket *equal = find_equal(request);
    bool shares = equal && equal->shared_by < SHARERS_MOST;
    if (shares) {
        json_object_set_new(equal->shown, "shared_by", json_integer((json_int_t)++equal->shared_by));
        join(equal, done, data);
    } else if (approvals->closed_by) {
        refuse_unasked(request, approvals->closed_by, done, data);
    } else if (json_dumpb(request->shown, NULL, 0, JSON_COMPACT) > SHOWN_MAX) {
        done(data, &(struct verdict){.why = "this is too much for a person to read; send less at a time"});
    } else if (!answer_from_memory(request, done, data)) {
        if (!equal && !is_cut_off(approvals))
            return enqueue(request, done, data);
        refuse_unasked(request, "flood", done, data);
    }
    ticket_free(request);
    return shares;
}

void approvals_withdraw(struct approvals *approvals, const void *data)
{
    struct ticket *request = NULL;
    TAILQ_FOREACH (request, &approvals->requests, link) {
        struct asker *asker = LIST_FIRST(&request->askers);
        while (asker && asker->data != data)
            asker = LIST_NEXT(asker, link);
        if (asker) {
            LIST_REMOVE(asker, link);
            free(asker);
        }
    }
}

json_t *approvals_status(const struct approvals *approvals)
{
    json_t *ids = json_array();
    const struct ticket *request = NULL;
    TAILQ_FOREACH (request, &approvals->requests, link)
        json_array_append_new(ids, json_string(request->id));
    return json_pack("{so sb}", "waiting", ids, "cut_off",
                     is_cut_off(approvals) && !approve_is_unattended(approvals->settings));
}

/* The timer stands still while the machine sleeps, so a request may be overdue and still listed. */
static struct ticket *find_open(const struct approvals *approvals, const char *id)
{
    struct ticket *request = TAILQ_FIRST(&approvals->requests);
    while (request && !text_equal(request->id, id))
        request = TAILQ_NEXT(request, link);
    return request && clock_elapsed_ms() < request->deadline_ms ? request : NULL;
}

const json_t *approvals_show(const struct approvals *approvals, const char *id)
{
    const struct ticket *request = find_open(approvals, id);
    return request ? request->shown : NULL;
}

static struct ticket *find_in_scope(const struct approvals *approvals, const struct digest *scope)
{
    struct ticket *request = TAILQ_FIRST(&approvals->requests);
    while (request && !text_equal(request->scope.hex, scope->hex))
        request = TAILQ_NEXT(request, link);
    return request;
}

int approvals_answer(struct approvals *approvals, const char *id, const struct answer *answer,
                     struct error *error)
{
    struct ticket *request = find_open(approvals, id);
    if (!request)
        return fail(error, "that request is no longer waiting; see `stint approve --list`");
    struct digest scope = request->scope;
    bool lasts = answer->kind != ANSWER_ONCE && answer->kind != ANSWER_NONE;
    for (; request; request = lasts ? find_in_scope(approvals, &scope) : NULL)
        if (settle(request, answer, error) < 0)
            return fail(error, "the request is refused, since its answer cannot be recorded: %s",
                        error->text);
    return 0;
}

int approvals_forget(struct approvals *approvals, struct error *error)
{
    record_unasked(approvals);
    approvals->asked = 0;
    size_t count = memory_clear(&approvals->memory);
    return audit_append(
        &approvals->ledger->audit, "approval",
        json_pack("{ss sI sI}", "what", "forget", "count", (json_int_t)count, "uid", (json_int_t)getuid()),
        AUDIT_WRITTEN, error);
}

void approvals_close(struct approvals *approvals, const char *by)
{
    if (!approvals->closed_by)
        approvals->closed_by = by;
    for (struct ticket *request = TAILQ_FIRST(&approvals->requests), *next = NULL; request; request = next) {
        next = TAILQ_NEXT(request, link);
        leave_unanswered(request, by);
    }
    record_unasked(approvals);
}

void approvals_free(struct approvals *approvals)
{
    approvals_close(approvals, "exit");
    couriers_end();
    (void)memory_clear(&approvals->memory);
    free(approvals);
}
