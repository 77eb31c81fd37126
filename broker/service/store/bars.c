#include "broker/service/store/bars.h"

#include "broker/service/store/parts.h"
#include "broker/service/store/selector.h"

#include <stdlib.h>
#include <string.h>

static const json_t *caller_block(const struct shared *shared, const json_t *caller)
{
    if (shared_count(shared, TABLE_BLOCKED_CALLERS) == 0)
        return NULL;
    const char *subject = json_text_or(caller, "subject", "");
    const json_t *block = shared_get(shared, TABLE_BLOCKED_CALLERS, caller_key(NULL, subject).hex);
    return block ? block
                 : shared_get(shared, TABLE_BLOCKED_CALLERS,
                              caller_key(json_text_at(caller, "issuer"), subject).hex);
}

bool caller_is_blocked(const struct shared *shared, const json_t *caller)
{
    return caller_block(shared, caller);
}

static int barred(const char *how, const json_t *row, struct error *error)
{
    return fail(error, "%s by %.200s since %s (%.400s)", how,
                json_text_or(json_object_get(row, "by"), "subject", ""), json_text_or(row, "since", ""),
                json_text_or(row, "reason", "no reason given"));
}

int bars_check(const struct shared *shared, const json_t *about, struct error *error)
{
    const json_t *row = shared_get(shared, TABLE_FREEZE, FREEZE_KEY);
    if (row)
        return barred("all issuance is frozen", row, error);
    if ((row = caller_block(shared, json_object_get(about, "requester"))))
        return barred("the caller is blocked", row, error);
    const char *key = NULL;
    json_t *block = NULL;
    json_object_foreach (shared_rows(shared, TABLE_BLOCKED_REPOS), key, block)
        if (selector_fits(block, about))
            return barred("the repository is blocked", block, error);
    return 0;
}

struct check {
    struct step step;
    struct store *store;
    const json_t *caller;
    store_done *done;
    void *data;
    enum store_outcome outcome;
    struct error reason;
};

static void decide_check(struct step *step)
{
    struct check *check = (struct check *)step;
    const json_t *row = caller_block(check->store->shared, check->caller);
    check->outcome =
        row && barred("the caller is blocked", row, &check->reason) < 0 ? STORE_DENIED : STORE_OK;
}

static void on_checked(struct step *step, const char *failure)
{
    AUTO_FREE struct check *check = (struct check *)step;
    if (failure)
        store_answer_unavailable(check->store, failure, check->done, check->data);
    else
        check->done(check->data,
                    &(struct store_answer){.outcome = check->outcome, .reason = check->reason.text});
    store_task_done(check->store);
}

void store_check_caller(struct store *store, const json_t *caller, store_done *done, void *data)
{
    if (!store_admit(store, done, data))
        return;
    struct check *check = xcalloc(1, sizeof(*check));
    *check = (struct check){.step = {.decide = decide_check, .done = on_checked},
                            .store = store,
                            .caller = caller,
                            .done = done,
                            .data = data};
    shared_submit(store->shared, &check->step);
}
