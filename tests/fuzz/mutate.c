/* Seeded changes to an input. Most changes of bytes only break JSON's syntax, so its values are changed too.
 */
#include "tests/fuzz/fuzz.h"

static const char odd_values[] = "[null, true, 0, -1, 1.5, 2147483648, 9223372036854775807, "
                                 "-9223372036854775808, [], {}, [null], [[]], [{}],"
                                 " \"\", \"/\", \"..\", \"%s%n\", \"a\\nb\", \"\\u001b[2J\", \"<script>\", "
                                 "\"\\u202e\", \"" SAMPLE_SECRET_MARK "\","
                                 " \"0000-01-01T00:00:00Z\", \"9999-12-31T23:59:59Z\"]";

/* A linear congruential generator, with Knuth's constants. */
static size_t below(uint64_t *state, size_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return bound ? (size_t)(*state >> 33) % bound : 0;
}

static void splice(struct buf *input, size_t at, size_t dropped, const char *added, size_t len)
{
    AUTO_BUF struct buf changed = BUF(input->max);
    buf_add(&changed, buf_text(input), at);
    buf_add(&changed, added, len);
    buf_add(&changed, buf_text(input) + at + dropped, input->len - at - dropped);
    if (changed.full)
        return;
    buf_truncate(input, 0);
    buf_add(input, buf_text(&changed), changed.len);
}

static void change_member(json_t *parent, json_t *odd, uint64_t *state)
{
    size_t index = below(state, json_array_size(parent) + json_object_size(parent));
    void *member = json_object_iter(parent);
    for (size_t i = 0; member && i < index; i++)
        member = json_object_iter_next(parent, member);
    json_t *child = member ? json_object_iter_value(member) : json_array_get(parent, index);

    if (json_array_size(child) + json_object_size(child) > 0 && below(state, 4) > 0)
        change_member(child, odd, state);
    else if (below(state, 4) == 0)
        (void)(member ? json_object_del(parent, json_object_iter_key(member))
                      : json_array_remove(parent, index));
    else
        (void)(member ? json_object_iter_set(parent, member, odd) : json_array_set(parent, index, odd));
}

int mutate_json(struct buf *input, uint64_t seed)
{
    const char *text = buf_text(input);
    size_t start = below(&seed, input->len);
    while (start > 0 && text[start - 1] != '\n')
        start--;
    size_t len = strcspn(text + start, "\n");
    json_auto_t *value = json_parse_object(text + start, len);
    if (!value)
        return -1;
    json_auto_t *odd = json_loads(odd_values, 0, NULL);
    change_member(value, json_array_get(odd, below(&seed, json_array_size(odd))), &seed);
    AUTO_BUF struct buf line = BUF(input->max);
    if (json_add_line(&line, value) < 0)
        return -1;
    splice(input, start, len, line.data, line.len - 1);
    return 0;
}

void mutate_bytes(struct buf *input, uint64_t seed)
{
    static const char odd_bytes[] = "\0\1\t\n\r\033 \"#$%'*-./019:;=?@AZ[\\]az{}\177\200\377";
    size_t at = below(&seed, input->len + 1);
    size_t from = below(&seed, input->len + 1);
    size_t dropped = below(&seed, 2) ? below(&seed, input->len - at + 1) % 8 : 0;
    if (below(&seed, 2))
        splice(input, at, dropped, odd_bytes + below(&seed, sizeof(odd_bytes)), below(&seed, 2));
    else
        splice(input, at, dropped, buf_text(input) + from, below(&seed, input->len - from + 1) % 32);
}
