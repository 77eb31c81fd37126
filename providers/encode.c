#include "providers/encode.h"

#include "common/text.h"

#include <openssl/evp.h>
#include <string.h>

void percent_add(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr(TEXT_ALNUM "-._~", *text))
            buf_add_char(out, *text);
        else
            buf_printf(out, "%%%02X", (unsigned char)*text);
    }
}

void form_add(struct buf *form, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(form, "%s%s=", form->len ? "&" : "", name);
    percent_add(form, value);
}

static int add_piece(const char *piece, size_t len, void *out)
{
    return buf_add(out, piece, len);
}

void compact_json_add(struct buf *out, const json_t *value)
{
    if (json_dump_callback(value, add_piece, out, JSON_COMPACT | JSON_ENSURE_ASCII) < 0)
        out->full = true;
}

void base64_add(struct buf *out, const void *bytes, size_t len)
{
    unsigned char *text = xcalloc(len + 3, 2);
    buf_add(out, text, (size_t)EVP_EncodeBlock(text, bytes, (int)len));
    free_wiped(text);
}

void base64url_add(struct buf *out, const void *bytes, size_t len)
{
    AUTO_BUF struct buf text = BUF(2 * len + 4);
    base64_add(&text, bytes, len);
    for (const char *c = buf_text(&text); *c && *c != '='; c++)
        buf_add_char(out, (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c));
}

int base64_decode(const char *text, struct buf *bytes)
{
    size_t len = strlen(text);
    size_t padding = len - strspn(text, TEXT_ALNUM "+/");
    if (len == 0 || len % 4 != 0 || padding > 2 || strspn(text + len - padding, "=") != padding)
        return -1;
    unsigned char *plain = xcalloc(len, 1);
    int count = EVP_DecodeBlock(plain, (const unsigned char *)text, (int)len);
    int r = count < 0 ? -1 : buf_add(bytes, plain, (size_t)count - padding);
    free_wiped(plain);
    return r;
}
