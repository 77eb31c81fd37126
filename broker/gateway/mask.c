#include "broker/gateway/mask.h"

#include <assert.h>
#include <string.h>

/*
 * A message may well end with a secret's first few bytes, and holding those back would stall a conversation.
 * So they pass, and are only remembered.
 */
#define UNHELD_MAX 3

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

void mask_move(struct mask *mask, struct evbuffer *to, struct evbuffer *from, bool last)
{
    size_t len = evbuffer_get_length(from);
    char *text = len > 0 && mask->count > 0 ? (char *)evbuffer_pullup(from, -1) : NULL;
    if (text)
        overwrite(mask, text, len);
    size_t kept = text && !last ? doubtful_end(mask, text, len) : 0;
    if (!text || (kept == 0 && mask->passed == 0)) {
        evbuffer_add_buffer(to, from);
        return;
    }
    size_t end = kept > UNHELD_MAX ? len - kept : len;
    if (end > mask->passed) {
        evbuffer_add(to, text + mask->passed, end - mask->passed);
        mask->passed = end;
    }
    evbuffer_drain(from, len - kept);
    mask->passed -= len - kept;
}

void mask_clear(struct mask *mask)
{
    mask->passed = 0;
    while (mask->count > 0)
        buf_clear(&mask->secrets[--mask->count]);
}
