#include "broker/service/store/quota.h"

#include "common/clock.h"
#include "common/policy/policy.h"

#include <stdio.h>

struct key {
    char text[128];
};

static struct key key_of(const char *what, const char *who)
{
    struct key key;
    (void)snprintf(key.text, sizeof(key.text), "%s %s", what, who);
    return key;
}

static struct usage usage_in(const struct shared *shared, const json_t *row)
{
    int64_t left_ms = json_number_at(row, "until") - shared_now(shared);
    return (struct usage){json_number_at(row, "count"),
                          left_ms > 0 ? (left_ms + MS_PER_S - 1) / MS_PER_S : 1};
}

struct usage limit_usage(const struct shared *shared, const char *what, const char *who)
{
    return usage_in(shared, shared_get(shared, TABLE_LIMITS, key_of(what, who).text));
}

static struct usage put(struct shared *shared, const char *key, json_int_t count, json_int_t until)
{
    json_t *row = json_pack("{sI sI}", "count", count, "until", until);
    shared_put(shared, TABLE_LIMITS, key, row);
    return usage_in(shared, row);
}

struct usage limit_use(struct shared *shared, const struct store_setup *setup, const char *what,
                       const char *who)
{
    struct key key = key_of(what, who);
    const json_t *row = shared_get(shared, TABLE_LIMITS, key.text);
    return put(shared, key.text, json_number_at(row, "count") + 1,
               row ? json_number_at(row, "until") : shared_now(shared) + setup->per_ms);
}

void limit_rest(struct shared *shared, const struct provider *app, int64_t wait_s)
{
    put(shared, key_of("resting", app->name).text, 1, shared_now(shared) + wait_s * MS_PER_S);
}

/* 0 if the App may mint now. */
static int64_t app_wait(const struct shared *shared, const char *name, int64_t most)
{
    struct usage resting = limit_usage(shared, "resting", name);
    struct usage used = limit_usage(shared, "app", name);
    int64_t wait = used.count >= most ? used.left_s : 0;
    return resting.count > 0 && resting.left_s > wait ? resting.left_s : wait;
}

struct provider *limit_pick(struct shared *shared, const struct store_setup *setup, struct provider *named,
                            bool modest, int64_t *wait_s)
{
    if (named->ops != &github_app_ops)
        return named;
    const json_t *others = json_object_get(policy_get(setup->policy, "service", "apps"), named->name);
    int64_t most = setup->app_mints - (modest ? 0 : setup->app_mints / 4);
    const char *best = NULL;
    int64_t least = INT64_MAX;
    int64_t soonest = INT64_MAX;
    for (size_t i = 0; i <= json_array_size(others); i++) {
        const char *name = i == 0 ? named->name : json_string_value(json_array_get(others, i - 1));
        int64_t wait = app_wait(shared, name, most);
        int64_t used = limit_usage(shared, "app", name).count;
        if (wait == 0 && used < least) {
            best = name;
            least = used;
        }
        soonest = wait < soonest ? wait : soonest;
    }
    const struct source *source = store_setup_source(setup, best);
    if (!source) {
        *wait_s = soonest;
        return NULL;
    }
    limit_use(shared, setup, "app", best);
    return source->provider;
}
