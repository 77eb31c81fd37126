#include "broker/approval/memory.h"

#include "common/clock.h"

#define FLOOD_MS (MS_PER_S * 60 * FLOOD_MINUTES)

void memory_keep(struct memory *memory, const char *key, json_t *value, int64_t until_ms)
{
    if (!memory->answers)
        memory->answers = json_object();
    json_object_set_new(memory->answers, key,
                        json_pack("{so sI}", "value", value, "until", (json_int_t)until_ms));
}

json_t *memory_recall(const struct memory *memory, const char *key, int64_t now_ms)
{
    const json_t *entry = json_object_get(memory->answers, key);
    int64_t until = json_number_at(entry, "until");
    return until == 0 || now_ms < until ? json_incref(json_object_get(entry, "value")) : NULL;
}

void memory_drop(struct memory *memory, const char *key)
{
    json_object_del(memory->answers, key);
}

void memory_note_refusal(struct memory *memory, int64_t now_ms)
{
    memory->refused_ms[memory->next++ % FLOOD_REQUESTS] = now_ms;
}

bool memory_trips(struct memory *memory, size_t waiting, int64_t now_ms)
{
    size_t count = waiting;
    for (size_t i = 0; i < FLOOD_REQUESTS; i++)
        count += memory->refused_ms[i] != 0 && now_ms < memory->refused_ms[i] + FLOOD_MS;
    if (count >= FLOOD_REQUESTS)
        memory->cut_until_ms = now_ms + FLOOD_MS;
    return count >= FLOOD_REQUESTS;
}

bool memory_is_cut_off(const struct memory *memory, int64_t now_ms)
{
    return now_ms < memory->cut_until_ms;
}

size_t memory_clear(struct memory *memory)
{
    size_t count = json_object_size(memory->answers);
    json_decref(memory->answers);
    *memory = (struct memory){0};
    return count;
}
