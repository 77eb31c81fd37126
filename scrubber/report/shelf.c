#include "scrubber/report/shelf.h"

#include "common/text.h"

/* A shelf may use this much of the log for each item that it has room for, on average. */
#define ITEM_BYTES KIB
#define LEAST_BYTES (256 * KIB)

void shelf_init(struct shelf *shelf, size_t max)
{
    *shelf = (struct shelf){.items = json_array(), .by_key = json_object(), .max = max};
}

void shelf_clear(struct shelf *shelf)
{
    json_decref(TAKE(shelf->items));
    json_decref(TAKE(shelf->by_key));
}

static bool has_room(const struct shelf *shelf)
{
    return json_array_size(shelf->items) < shelf->max && shelf->bytes < LEAST_BYTES + shelf->max * ITEM_BYTES;
}

json_t *shelf_put(struct shelf *shelf, const char *key, json_t *record, size_t bytes)
{
    static const char *const stamps[] = {"v", "prev", "run", NULL};
    shelf->total++;
    json_t *item = key ? json_object_get(shelf->by_key, key) : NULL;
    if (item) {
        json_integer_set(json_object_get(item, "times"), json_number_at(item, "times") + 1);
        return item;
    }
    if (!has_room(shelf)) {
        shelf->left_out++;
        return NULL;
    }

    item = json_copy(record);
    STRV_EACH (stamp, stamps)
        json_object_del(item, stamp);
    json_object_set_new(item, "times", json_integer(1));
    json_array_append_new(shelf->items, item);
    if (key)
        json_object_set_nocheck(shelf->by_key, key, item);
    shelf->bytes += bytes;
    return item;
}

json_t *shelf_json(const struct shelf *shelf)
{
    return json_pack("{sI sI sO}", "total", (json_int_t)shelf->total, "left_out", (json_int_t)shelf->left_out,
                     "items", shelf->items);
}
