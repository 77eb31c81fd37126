#include "broker/forge/packet.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>

void bytes_skip(struct bytes *bytes, size_t len)
{
    bytes->at += len;
    bytes->len -= len;
}

bool bytes_take(struct bytes *bytes, const char *text)
{
    size_t len = strlen(text);
    if (bytes->len < len || memcmp(bytes->at, text, len) != 0)
        return false;
    bytes_skip(bytes, len);
    return true;
}

enum packet_kind packet_take(struct bytes *input, struct bytes *payload)
{
    char head[PACKET_HEAD + 1];
    if (input->len < PACKET_HEAD)
        return PACKET_INCOMPLETE;
    if (bytes_take(input, PACKET_FLUSH))
        return PACKET_END;
    if (text_copy(head, sizeof(head), input->at, PACKET_HEAD) < 0 || !text_made_of(head, TEXT_HEX))
        return PACKET_MALFORMED;
    size_t len = strtoul(head, NULL, 16);
    if (len <= PACKET_HEAD || len > PACKET_MAX)
        return PACKET_MALFORMED;
    if (len > input->len)
        return PACKET_INCOMPLETE;
    *payload = (struct bytes){input->at + PACKET_HEAD, len - PACKET_HEAD};
    bytes_skip(input, len);
    return PACKET_DATA;
}

char *packet_text(const struct bytes *payload)
{
    return xstrndup(payload->at, payload->len - (payload->at[payload->len - 1] == '\n'));
}

void packet_add(struct buf *output, const char *payload, size_t len)
{
    if (len > PACKET_MAX - PACKET_HEAD)
        output->full = true;
    buf_printf(output, "%04zx", len + PACKET_HEAD);
    buf_add(output, payload, len);
}

void packet_printf(struct buf *output, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    packet_add(output, text, strlen(text));
}
