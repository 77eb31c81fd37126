#include "common/buf.h"

#include "common/text.h"

#include <stdio.h>
#include <string.h>

static bool has_room(const struct buf *buf, size_t more)
{
    return !buf->full && buf->data && more <= buf->max - buf->len && more < buf->capacity - buf->len;
}

int buf_reserve(struct buf *buf, size_t more)
{
    if (has_room(buf, more))
        return 0;
    if (buf->full || more > buf->max - buf->len) {
        buf->full = true;
        return -1;
    }

    /* Not realloc, which could leave a copy behind. */
    size_t capacity = 2 * buf->len + more + 64;
    char *data = xcalloc(1, capacity);
    if (buf->data)
        memcpy(data, buf->data, buf->len);
    free_wiped(buf->data);
    buf->data = data;
    buf->capacity = capacity;
    return 0;
}

int buf_add(struct buf *buf, const void *bytes, size_t len)
{
    if (!has_room(buf, len) && buf_reserve(buf, len) < 0)
        return -1;
    if (len > 0)
        memcpy(buf->data + buf->len, bytes, len);
    buf->len += len;
    buf->data[buf->len] = '\0';
    return 0;
}

int buf_add_text(struct buf *buf, const char *text)
{
    return buf_add(buf, text, strlen(text));
}

int buf_add_char(struct buf *buf, char c)
{
    if (!has_room(buf, 1) && buf_reserve(buf, 1) < 0)
        return -1;
    buf->data[buf->len++] = c;
    buf->data[buf->len] = '\0';
    return 0;
}

int buf_add_from_base64(struct buf *buf, const char *digits, size_t len)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ" TEXT_LOWER TEXT_DIGITS "+/";
    unsigned bits = 0;
    for (size_t i = 0; i < len && !buf->full; i++) {
        int digit = digits[i] == '-' ? '+' : digits[i] == '_' ? '/' : digits[i];
        const char *at = digit ? strchr(alphabet, digit) : NULL;
        buf->full = !at;
        bits = (bits << 6 | (at ? (unsigned)(at - alphabet) : 0)) & 0xfff;
        if (i % 4 > 0)
            buf_add_char(buf, (char)(bits >> (6 - 2 * (i % 4))));
    }
    return buf->full ? -1 : 0;
}

int buf_printf(struct buf *buf, const char *format, ...)
{
    /* Mostly it fits, and is then formatted only once. */
    char *end = buf->data ? buf->data + buf->len : NULL;
    size_t room = end ? buf->capacity - buf->len : 0;
    va_list args;
    va_start(args, format);
    int len = vsnprintf(end, room, format, args);
    va_end(args);
    if (len >= 0 && has_room(buf, (size_t)len)) {
        buf->len += (size_t)len;
        return 0;
    }
    if (end)
        explicit_bzero(end, strnlen(end, room));
    if (buf_reserve(buf, len < 0 ? SIZE_MAX : (size_t)len) < 0)
        return -1;

    va_start(args, format);
    (void)vsnprintf(buf->data + buf->len, (size_t)len + 1, format, args);
    va_end(args);
    buf->len += (size_t)len;
    return 0;
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

void buf_truncate(struct buf *buf, size_t len)
{
    if (len >= buf->len)
        return;
    explicit_bzero(buf->data + len, buf->len - len);
    buf->len = len;
}

void buf_consume(struct buf *buf, size_t len)
{
    size_t rest = len < buf->len ? buf->len - len : 0;
    if (rest > 0)
        memmove(buf->data, buf->data + len, rest);
    buf_truncate(buf, rest);
}

void buf_clear(struct buf *buf)
{
    free_wiped(buf->data);
    *buf = BUF(buf->max);
}
