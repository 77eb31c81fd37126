#include "common/redact.h"

#include "common/io.h"
#include "common/secret_shape.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KNOWN_MAX (64 * MIB)

#define KNOWN_EACH(secret, redactor)                                                                         \
    for (const char *(secret) = buf_text(&(redactor)->known); *(secret); (secret) += strlen(secret) + 1)

/* Line by line, since a terminal changes the ends of lines, and a diff puts signs before them. */
void redactor_add(struct redactor *redactor, const char *secret)
{
    redactor->known.max = KNOWN_MAX;
    for (size_t len = 0; *secret; secret += len ? len : 1) {
        len = strcspn(secret, "\r\n");
        if (len >= REDACT_LEN_LEAST && buf_reserve(&redactor->known, len + 1) == 0) {
            buf_add(&redactor->known, secret, len);
            buf_add_char(&redactor->known, '\0');
        }
    }
}

int redactor_share(struct redactor *redactor, const char *secret)
{
    if (redactor->shared > 0)
        return write_all(redactor->shared, secret, strlen(secret) + 1);
    redactor_add(redactor, secret);
    return 0;
}

void redactor_clear(struct redactor *redactor)
{
    buf_clear(&redactor->known);
    redactor->shared_read = 0;
}

static void catch_up(struct redactor *redactor)
{
    struct stat st;
    if (redactor->shared <= 0 || fstat(redactor->shared, &st) < 0 || st.st_size <= redactor->shared_read)
        return;
    size_t size = (size_t)(st.st_size - redactor->shared_read);
    char *news = xcalloc(size + 1, 1);
    ssize_t len = pread(redactor->shared, news, size, redactor->shared_read);
    /* The last may be half written. */
    for (const char *at = news; at + strlen(at) < news + len; at += strlen(at) + 1) {
        redactor_add(redactor, at);
        redactor->shared_read += (off_t)strlen(at) + 1;
    }
    free_wiped(news);
}

void redact_mark(struct redactor *redactor, const char *text, bool *marks)
{
    catch_up(redactor);
    text_mark_secrets(text, marks);
    KNOWN_EACH(secret, redactor)
    {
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
    size_t most = 0;
    KNOWN_EACH(secret, redactor)
    {
        size_t longest = strlen(secret) - 1;
        for (size_t n = longest < len ? longest : len; n > most; n--)
            if (text[len - n] == secret[0] && memcmp(text + len - n, secret, n) == 0)
                most = n;
    }
    return most;
}
