#include "common/wire.h"

#include "common/io.h"
#include "common/text.h"

#include <string.h>

bool wire_complete(const struct buf *message)
{
    return message->len > 0 && (message->data[0] == '\n' || memmem(message->data, message->len, "\n\n", 2));
}

int wire_read(int fd, struct buf *message)
{
    ssize_t n = 1;
    while (n > 0 && !wire_complete(message))
        n = read_some(fd, message);
    return n < 0 ? -1 : 0;
}

static int parse_line(char *line, size_t len, struct wire_field *fields, size_t count, struct error *error)
{
    if (len >= WIRE_LINE_MAX)
        return fail(error, "is longer than %d bytes", WIRE_LINE_MAX);
    char *equals = memchr(line, '=', len);
    /* git passes a server's challenge on as it came, where a tab is white space. */
    bool challenge = text_after(line, "wwwauth[]=");
    for (size_t i = 0; i < len; i++)
        if (text_has_control(line + i, 1) && !(challenge && line[i] == '\t'))
            return fail(error, "holds a control character");
    if (!equals)
        return fail(error, "is not KEY=VALUE");

    *equals = '\0';
    for (size_t i = 0; i < count; i++) {
        if (!text_equal(fields[i].key, line))
            continue;
        if (fields[i].value)
            return fail(error, "repeats %s", fields[i].key);
        fields[i].value = equals + 1;
    }
    return 0;
}

int wire_parse(struct buf *message, struct wire_field *fields, size_t count, struct error *error)
{
    size_t at = 0;
    for (unsigned number = 1; at < message->len && message->data[at] != '\n'; number++) {
        char *line = message->data + at;
        char *end = memchr(line, '\n', message->len - at);
        if (!end)
            return fail(error, "line %u is cut off", number);
        *end = '\0';
        if (parse_line(line, (size_t)(end - line), fields, count, error) < 0)
            return fail(error, "line %u %s", number, error->text);
        at += (size_t)(end - line) + 1;
    }
    return 0;
}

void wire_add(struct buf *message, const char *key, const char *value)
{
    if (!value)
        return;
    if (text_has_control(value, strlen(value)) || strlen(key) + strlen(value) + 2 > WIRE_LINE_MAX)
        message->full = true;
    buf_printf(message, "%s=%s\n", key, value);
}

void wire_add_bytes(struct buf *message, const char *key, const struct buf *bytes)
{
    AUTO_FREE char *hex = xcalloc(bytes->len + 1, 2);
    text_hex(bytes->data, bytes->len, hex);
    wire_add(message, key, hex);
}

int wire_bytes(const char *value, struct buf *bytes)
{
    if (!value || !text_made_of(value, TEXT_HEX) || strlen(value) % 2 != 0)
        return -1;
    for (; *value; value += 2)
        buf_add_char(bytes, (char)text_hex_byte(value));
    return bytes->full ? -1 : 0;
}

int wire_finish(struct buf *message)
{
    return buf_add_char(message, '\n');
}
