#include "broker/gateway/mask.h"

#include <assert.h>
#include <string.h>

void mask_add(struct mask *mask, const char *secret, size_t len)
{
    assert(mask->count < MASK_SECRETS_MAX);
    if (len == 0)
        return;
    mask->secrets[mask->count] = BUF(len);
    buf_add(&mask->secrets[mask->count++], secret, len);
}

static void overwrite(const struct mask *mask, char *text, size_t len)
{
    for (const struct buf *secret = mask->secrets; secret < mask->secrets + mask->count; secret++)
        for (char *at = text; (at = memmem(at, len - (size_t)(at - text), secret->data, secret->len));
             at += secret->len)
            memset(at, '*', secret->len);
}

void mask_head(const struct mask *mask, struct http_head *head)
{
    overwrite(mask, head->target, strlen(head->target));
    for (struct http_field *field = head->fields; field < head->fields + head->count; field++) {
        overwrite(mask, field->name, strlen(field->name));
        overwrite(mask, field->value, strlen(field->value));
    }
}

/* The length of the longest end of the text that a secret starts with. */
static size_t doubtful_end(const struct mask *mask, const char *text, size_t len)
{
    size_t longest = 0;
    for (const struct buf *secret = mask->secrets; secret < mask->secrets + mask->count; secret++)
        for (size_t tail = len < secret->len ? len : secret->len - 1; tail > longest; tail--)
            if (text[len - tail] == secret->data[0] && memcmp(text + len - tail, secret->data, tail) == 0)
                longest = tail;
    return longest;
}

void mask_move(const struct mask *mask, struct evbuffer *to, struct evbuffer *from, bool last)
{
    size_t len = evbuffer_get_length(from);
    if (len > 0 && mask->count > 0) {
        char *text = (char *)evbuffer_pullup(from, -1);
        overwrite(mask, text, len);
        len -= last ? 0 : doubtful_end(mask, text, len);
    }
    evbuffer_remove_buffer(from, to, len);
}

void mask_clear(struct mask *mask)
{
    while (mask->count > 0)
        buf_clear(&mask->secrets[--mask->count]);
}
