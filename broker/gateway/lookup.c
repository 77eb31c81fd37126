#include "broker/gateway/lookup.h"

#include "broker/gateway/channel.h"
#include "common/text.h"

#include <stdlib.h>
#include <sys/queue.h>

#define QUERIES_MAX 256

struct lookup {
    LIST_ENTRY(lookup) link;
    looked_up_fn *done;
    void *context;
};

/* A query lasts until the broker answers, even if nobody waits: hanging up buys no further ones. */
struct query {
    LIST_ENTRY(query) link;
    struct endpoint name;
    LIST_HEAD(, lookup) waiting;
};

struct lookups {
    struct channel *channel;
    LIST_HEAD(, query) queries;
};

struct lookups *lookups_new(struct channel *channel)
{
    struct lookups *lookups = xcalloc(1, sizeof(*lookups));
    lookups->channel = channel;
    return lookups;
}

static void on_reply(void *context, const json_t *reply)
{
    AUTO_FREE struct query *query = context;
    LIST_REMOVE(query, link);
    for (struct lookup *lookup = LIST_FIRST(&query->waiting), *next = NULL; lookup; lookup = next) {
        lookup->done(lookup->context, reply);
        next = LIST_NEXT(lookup, link);
        lookup_cancel(&lookup);
    }
}

static struct query *query_for(struct lookups *lookups, const struct endpoint *name)
{
    size_t count = 0;
    struct query *query = NULL;
    LIST_FOREACH (query, &lookups->queries, link) {
        if (endpoint_equal(&query->name, name))
            return query;
        count++;
    }
    if (count == QUERIES_MAX)
        return NULL;

    query = xcalloc(1, sizeof(*query));
    query->name = *name;
    LIST_INSERT_HEAD(&lookups->queries, query, link);
    channel_ask(lookups->channel,
                json_pack("{ss ss si}", "op", "resolve", "host", name->host, "port", name->port), on_reply,
                query);
    return query;
}

struct lookup *lookup_start(struct lookups *lookups, const struct endpoint *name, looked_up_fn *done,
                            void *context)
{
    struct query *query = query_for(lookups, name);
    if (!query)
        return NULL;
    struct lookup *lookup = xcalloc(1, sizeof(*lookup));
    lookup->done = done;
    lookup->context = context;
    LIST_INSERT_HEAD(&query->waiting, lookup, link);
    return lookup;
}

void lookup_cancel(struct lookup **lookup)
{
    if (*lookup)
        LIST_REMOVE(*lookup, link);
    free(TAKE(*lookup));
}
