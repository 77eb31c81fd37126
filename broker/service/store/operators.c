/* What operators can do. Each action is one step, so it holds on every replica once it is answered. */
#include "broker/service/store/approvals.h"
#include "broker/service/store/bars.h"
#include "broker/service/store/held.h"
#include "broker/service/store/selector.h"
#include "common/clock.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

#define ARGUMENT_MAX 1024
#define PAGE 200
#define BLOCKS_MOST 10000

struct operation {
    struct step step;
    struct store *store;
    const struct action *action;
    json_t *who;
    json_t *arguments;
    json_t *selector;
    json_t *request;
    store_done *done;
    void *data;

    json_t *result;
    enum store_outcome outcome;
    struct error error;
};

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Takes over `entries`. The result lists a page of them, in the order of their keys, under `name`. */
static int list_page(struct operation *operation, const char *name, json_t *entries)
{
    json_auto_t *owned = entries;
    AUTO_FREE const char **keys = xcalloc(json_object_size(owned) + 1, sizeof(char *));
    size_t count = 0;
    const char *key = NULL;
    json_t *entry = NULL;
    json_object_foreach (owned, key, entry)
        if (strcmp(key, json_text_or(operation->arguments, "after", "")) > 0)
            keys[count++] = key;
    qsort(keys, count, sizeof(char *), by_text);

    json_t *page = json_list_made(operation->result, name);
    for (size_t i = 0; i < count && i < PAGE; i++)
        json_array_append(page, json_object_get(owned, keys[i]));
    return count > PAGE ? json_object_set_new(operation->result, "next", json_string(keys[PAGE - 1])) : 0;
}

static int list_leases(struct operation *operation, struct shared *shared)
{
    json_t *leases = json_object();
    const char *hash = NULL;
    json_t *row = NULL;
    json_object_foreach (shared_rows(shared, TABLE_LEASES), hash, row) {
        if (!selector_fits(operation->selector, json_object_get(row, "about")))
            continue;
        json_t *lease = json_copy(json_object_get(row, "about"));
        json_object_set(lease, "revocable", json_object_get(row, "revocable"));
        if (json_number_at(row, "lend_until") == 0)
            json_object_set(lease, "ending", json_object_get(row, "reason"));
        json_object_set_new(leases, hash, lease);
    }
    return list_page(operation, "leases", leases);
}

static int list_blocks(struct operation *operation, struct shared *shared)
{
    json_t *blocks = json_copy(shared_rows(shared, TABLE_BLOCKED_CALLERS));
    json_object_update(blocks, shared_rows(shared, TABLE_BLOCKED_REPOS));
    return list_page(operation, "blocks", blocks);
}

static int list_approvals(struct operation *operation, struct shared *shared)
{
    return list_page(operation, "approvals", approvals_waiting(shared));
}

/* One that cannot be revoked is lent no more, and stays listed until it expires. */
static void end_leases(struct operation *operation, struct shared *shared, const char *reason)
{
    json_int_t revoking = 0;
    json_int_t outlasting = 0;
    const char *hash = NULL;
    json_t *row = NULL;
    json_object_foreach (shared_rows(shared, TABLE_LEASES), hash, row) {
        if (!selector_fits(operation->selector, json_object_get(row, "about")))
            continue;
        bool revocable = json_flag_at(row, "revocable");
        revoking += revocable;
        outlasting += !revocable;
        shared_put(shared, TABLE_LEASES, hash,
                   held_ended(row, reason, revocable ? 0 : json_number_at(row, "end")));
    }
    json_object_update_new(operation->result,
                           json_pack("{sI sI}", "revoking", revoking, "not_revocable", outlasting));
    store_tick_soon(operation->store);
}

static int revoke_leases(struct operation *operation, struct shared *shared)
{
    if ((json_object_size(operation->selector) == 0) != json_flag_at(operation->arguments, "all"))
        return fail(&operation->error, "name a caller, issuer, repo or token, or else all");
    end_leases(operation, shared, "operator");
    return 0;
}

static json_t *bar_row(const struct operation *operation)
{
    json_t *row = json_pack("{sO ss sO*}", "by", operation->who, "since", clock_format(time(NULL)).text,
                            "reason", json_object_get(operation->arguments, "reason"));
    json_object_update(row, operation->selector);
    return row;
}

static int find_block(struct operation *operation, enum table *table, struct digest *key)
{
    const char *caller = json_text_at(operation->selector, "caller");
    const char *issuer = json_text_at(operation->selector, "issuer");
    const char *repo = json_text_at(operation->selector, "repo");
    if (!caller == !repo || (issuer && !caller))
        return fail(&operation->error, "name either a caller, perhaps with its issuer, or a repo");
    *table = caller ? TABLE_BLOCKED_CALLERS : TABLE_BLOCKED_REPOS;
    *key = caller ? caller_key(issuer, caller) : digest_of_text(repo);
    return 0;
}

static int block(struct operation *operation, struct shared *shared)
{
    enum table table = TABLE_COUNT;
    struct digest key;
    json_auto_t *self = json_pack("{sO}", "requester", operation->who);
    if (find_block(operation, &table, &key) < 0)
        return -1;
    if (table == TABLE_BLOCKED_CALLERS && selector_fits(operation->selector, self))
        return fail(&operation->error, "you could not lift a block on yourself; ask another operator");
    if (shared_count(shared, table) >= BLOCKS_MOST)
        return fail(&operation->error, "there are %d such blocks already; lift some", BLOCKS_MOST);
    shared_put(shared, table, key.hex, bar_row(operation));
    end_leases(operation, shared, "blocked");
    return 0;
}

static int unblock(struct operation *operation, struct shared *shared)
{
    enum table table = TABLE_COUNT;
    struct digest key;
    if (find_block(operation, &table, &key) < 0)
        return -1;
    if (!shared_get(shared, table, key.hex))
        return fail(&operation->error, "there is no such block; name it as `stint admin blocks` does");
    shared_put(shared, table, key.hex, NULL);
    return 0;
}

static int freeze(struct operation *operation, struct shared *shared)
{
    shared_put(shared, TABLE_FREEZE, FREEZE_KEY, bar_row(operation));
    return 0;
}

static int thaw(UNUSED struct operation *operation, struct shared *shared)
{
    shared_put(shared, TABLE_FREEZE, FREEZE_KEY, NULL);
    return 0;
}

static int status(struct operation *operation, struct shared *shared)
{
    json_auto_t *waiting = approvals_waiting(shared);
    size_t blocks = shared_count(shared, TABLE_BLOCKED_CALLERS) + shared_count(shared, TABLE_BLOCKED_REPOS);
    return json_object_update_new(
        operation->result, json_pack("{sO* sI sI sI}", "frozen", shared_get(shared, TABLE_FREEZE, FREEZE_KEY),
                                     "leases", (json_int_t)shared_count(shared, TABLE_LEASES), "blocks",
                                     (json_int_t)blocks, "approvals", (json_int_t)json_object_size(waiting)));
}

static int approve(struct operation *operation, struct shared *shared)
{
    return approval_answer(shared, json_text_at(operation->arguments, "id"), true, operation->who,
                           &operation->error);
}

static int deny(struct operation *operation, struct shared *shared)
{
    return approval_answer(shared, json_text_at(operation->arguments, "id"), false, operation->who,
                           &operation->error);
}

#define TAKES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct action {
    const char *name;
    int (*run)(struct operation *operation, struct shared *shared);
    bool changes; /* And so is recorded. */
    const char *const *takes;
} actions[] = {
    {"leases", list_leases, false, TAKES("caller", "issuer", "repo", "token", "after")},
    {"status", status, false, TAKES(NULL)},
    {"approvals", list_approvals, false, TAKES("after")},
    {"blocks", list_blocks, false, TAKES("after")},
    {"revoke", revoke_leases, true, TAKES("caller", "issuer", "repo", "token", "all", "reason")},
    {"block", block, true, TAKES("caller", "issuer", "repo", "reason")},
    {"unblock", unblock, true, TAKES("caller", "issuer", "repo", "reason")},
    {"freeze", freeze, true, TAKES("reason")},
    {"thaw", thaw, true, TAKES("reason")},
    {"approve", approve, true, TAKES("id", "reason")},
    {"deny", deny, true, TAKES("id", "reason")},
};

/* A misspelt filter must not widen a revocation, so an unknown argument is refused. */
static int read_arguments(struct operation *operation)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (operation->arguments, name, value) {
        size_t len = json_string_length(value);
        if (!text_in(name, operation->action->takes))
            return fail(&operation->error, "%s takes no such argument; see `stint admin --help`",
                        operation->action->name);
        if (text_equal(name, "all")
                ? !json_is_boolean(value)
                : len == 0 || len > ARGUMENT_MAX || text_has_control(json_string_value(value), len))
            return fail(&operation->error, "%s must be %s", name,
                        text_equal(name, "all") ? "true or false" : "one line of 1 to 1024 bytes");
    }
    operation->selector = selector_read(operation->arguments, &operation->error);
    return operation->selector ? 0 : -1;
}

static void decide(struct step *step)
{
    struct operation *operation = (struct operation *)step;
    struct shared *shared = operation->store->shared;
    if (caller_is_blocked(shared, operation->who)) {
        operation->outcome = STORE_DENIED;
        error_set(&operation->error, "the operator is blocked");
    } else if (read_arguments(operation) < 0 || operation->action->run(operation, shared) < 0) {
        operation->outcome = STORE_INVALID;
    } else if (operation->action->changes) {
        json_t *fields = json_pack("{ss sO sO}", "action", operation->action->name, "request",
                                   operation->request, "requester", operation->who);
        json_object_update(fields, operation->arguments);
        json_object_update(fields, operation->result);
        shared_record(shared, "operator", fields);
        shared_insist(shared);
    }
}

static void on_done(struct step *step, const char *failure)
{
    AUTO_FREE struct operation *operation = (struct operation *)step;
    if (failure)
        store_answer_unavailable(operation->store, failure, operation->done, operation->data);
    else
        operation->done(operation->data, &(struct store_answer){.outcome = operation->outcome,
                                                                .reason = operation->error.text,
                                                                .result = operation->result});
    json_decref(operation->who);
    json_decref(operation->arguments);
    json_decref(operation->selector);
    json_decref(operation->request);
    json_decref(operation->result);
    store_task_done(operation->store);
}

void store_operate(struct store *store, const char *request_id, json_t *caller, const char *action,
                   json_t *arguments, store_done *done, void *data)
{
    const struct action *found = actions;
    while (found < actions + ARRAY_SIZE(actions) && !text_equal(found->name, action))
        found++;
    if (found == actions + ARRAY_SIZE(actions)) {
        done(data, &(struct store_answer){.outcome = STORE_INVALID, .reason = "there is no such action"});
        return;
    }
    if (!store_admit(store, done, data))
        return;
    struct operation *operation = xcalloc(1, sizeof(*operation));
    *operation = (struct operation){.step = {.decide = decide, .done = on_done},
                                    .store = store,
                                    .action = found,
                                    .who = json_incref(caller),
                                    .arguments = json_incref(arguments),
                                    .request = json_string(request_id),
                                    .done = done,
                                    .data = data,
                                    .result = json_object()};
    shared_submit(store->shared, &operation->step);
}
