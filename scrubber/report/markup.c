#include "scrubber/report/markup.h"

#include "common/text.h"

#include <assert.h>
#include <string.h>

static void add_escaped(struct buf *page, const char *text)
{
    while (*text) {
        size_t plain = strcspn(text, "&<>\"'");
        buf_add(page, text, plain);
        text += plain;
        if (*text)
            buf_printf(page, "&#%d;", *text++);
    }
}

void markup_text(struct buf *page, const char *text, size_t len)
{
    for (const char *end = text + len; text < end;) {
        const char *tab = memchr(text, '\t', (size_t)(end - text));
        AUTO_FREE char *safe = text_printable(text, (size_t)((tab ? tab : end) - text));
        add_escaped(page, safe);
        if (tab)
            buf_add_char(page, '\t');
        text = tab ? tab + 1 : end;
    }
}

void markup(struct buf *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%' || *++at == '%') {
            buf_add_char(page, *at);
        } else if (*at == 's') {
            const char *text = va_arg(args, const char *);
            markup_text(page, text, strlen(text));
        } else if (*at == 'f') {
            buf_printf(page, "%.2f", va_arg(args, double));
        } else {
            assert(at[0] == 'j' && at[1] == 'd');
            buf_printf(page, "%jd", va_arg(args, intmax_t));
            at++;
        }
    }
    va_end(args);
}
