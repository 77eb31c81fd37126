#include "common/redact.h"

#include "common/secret_shape.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KNOWN_MAX (64 * MIB)

#define LINE_ENDS "\r\n"

/* Each secret of a list with NULs between them. One that is being written or erased may be too short. */
#define SECRETS_EACH(secret, list)                                                                           \
    for (const char *(secret) = buf_text(list); (secret) < buf_text(list) + (list)->len;                     \
         (secret) += strlen(secret) + 1)                                                                     \
        if (strnlen(secret, REDACT_LEN_LEAST) == REDACT_LEN_LEAST)

/*
 * Moves to the next line that is long enough to redact, and returns its length, or 0. Secrets go line by
 * line, since a terminal changes the ends of lines, and a diff puts signs before them.
 */
static size_t find_line(const char **at)
{
    while (*(*at += strspn(*at, LINE_ENDS))) {
        size_t len = strcspn(*at, LINE_ENDS);
        if (len >= REDACT_LEN_LEAST)
            return len;
        *at += len;
    }
    return 0;
}

void redactor_add(struct redactor *redactor, const char *secret)
{
    redactor->known.max = KNOWN_MAX;
    for (size_t len = 0; (len = find_line(&secret)); secret += len) {
        if (buf_reserve(&redactor->known, len + 1) == 0) {
            buf_add(&redactor->known, secret, len);
            buf_add_char(&redactor->known, '\0');
        }
    }
}

/* Appends the shared file. */
static int read_shared(const struct redactor *redactor, struct buf *list)
{
    struct stat st = {0};
    if (redactor->shared > 0 && fstat(redactor->shared, &st) < 0)
        return -1;
    if (st.st_size == 0)
        return 0;
    size_t size = (size_t)st.st_size;
    if (buf_reserve(list, size) < 0 || pread(redactor->shared, list->data + list->len, size, 0) != st.st_size)
        return -1;
    list->len += size;
    return 0;
}

/* The first gap with room for a secret and a NUL on each side, or else the end. */
static size_t find_room(const struct buf *list, size_t len)
{
    size_t room = 0;
    for (size_t at = 0; at < list->len && at <= room + len; at++)
        if (list->data[at])
            room = at + 2;
    return room;
}

int redactor_share(struct redactor *redactor, const char *secret)
{
    for (size_t len = 0; (len = find_line(&secret)); secret += len) {
        AUTO_BUF struct buf list = BUF(KNOWN_MAX);
        AUTO_BUF struct buf entry = BUF(KNOWN_MAX);
        if (read_shared(redactor, &list) < 0 || buf_add(&entry, secret, len) < 0 ||
            pwrite(redactor->shared, entry.data, len + 1, (off_t)find_room(&list, len)) != (ssize_t)len + 1)
            return -1;
    }
    return 0;
}

static void erase(const struct redactor *redactor, const char *line, size_t len)
{
    AUTO_BUF struct buf list = BUF(KNOWN_MAX);
    AUTO_FREE char *zeros = xcalloc(len, 1);
    (void)read_shared(redactor, &list);
    SECRETS_EACH (secret, &list) {
        if (strlen(secret) == len && memcmp(secret, line, len) == 0) {
            /* If this fails, a dead secret is redacted for longer. */
            (void)!pwrite(redactor->shared, zeros, len, secret - list.data);
            return;
        }
    }
}

void redactor_withdraw(struct redactor *redactor, const char *secret)
{
    for (size_t len = 0; (len = find_line(&secret)); secret += len)
        erase(redactor, secret, len);
}

void redactor_clear(struct redactor *redactor)
{
    buf_clear(&redactor->known);
}

static int read_all_known(const struct redactor *redactor, struct buf *list)
{
    buf_add(list, redactor->known.data, redactor->known.len);
    return read_shared(redactor, list);
}

void redact_mark(struct redactor *redactor, const char *text, bool *marks)
{
    AUTO_BUF struct buf known = BUF(2 * KNOWN_MAX);
    /* Without the list, any part of the text could be a secret. */
    if (read_all_known(redactor, &known) < 0)
        memset(marks, true, strlen(text));
    text_mark_secrets(text, marks);
    SECRETS_EACH (secret, &known) {
        size_t len = strlen(secret);
        for (const char *at = text; (at = strstr(at, secret)); at += len)
            memset(marks + (at - text), true, len);
    }
}

bool redact_marked(const char *text, size_t len, const bool *marks, struct buf *out)
{
    bool any = false;
    for (size_t at = 0; at < len;) {
        const bool *change = memchr(marks + at, !marks[at], len - at);
        size_t end = change ? (size_t)(change - marks) : len;
        any = any || marks[at];
        (void)(marks[at] ? buf_add_text(out, "XXX") : buf_add(out, text + at, end - at));
        at = end;
    }
    return any;
}

bool redact_into(struct redactor *redactor, const char *text, struct buf *out)
{
    size_t len = strlen(text);
    AUTO_FREE bool *marks = xcalloc(len + 1, sizeof(*marks));
    redact_mark(redactor, text, marks);
    return redact_marked(text, len, marks, out);
}

json_t *redact_json(struct redactor *redactor, json_t *value)
{
    AUTO_BUF struct buf text = BUF(SIZE_MAX / 4);
    if (json_is_string(value) && redact_into(redactor, json_string_value(value), &text))
        return json_bytes(buf_text(&text));
    json_t *copy = json_copy(value);
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member)
        json_object_set_new_nocheck(copy, key, redact_json(redactor, member));
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(copy, i, redact_json(redactor, json_array_get(value, i)));
    return copy;
}

size_t redact_unsettled(const struct redactor *redactor, const char *text, size_t len)
{
    AUTO_BUF struct buf known = BUF(2 * KNOWN_MAX);
    (void)read_all_known(redactor, &known); /* If that fails, redact_mark passes nothing. */
    size_t most = 0;
    SECRETS_EACH (secret, &known) {
        size_t longest = strlen(secret) - 1;
        for (size_t n = longest < len ? longest : len; n > most; n--)
            if (text[len - n] == secret[0] && memcmp(text + len - n, secret, n) == 0)
                most = n;
    }
    return most;
}
