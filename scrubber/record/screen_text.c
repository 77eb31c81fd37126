#include "scrubber/record/screen_text.h"

#include <stdlib.h>
#include <string.h>

#define ESCAPE '\033'
#define SEQUENCE_MAX 64
#define HELD_MAX (32 * KIB)
#define CONTEXT 128
#define KEY_CONTEXT_MAX (16 * KIB)
#define REPLACEMENT "\xef\xbf\xbd"

/* The text as it is read on the screen, and where each of its bytes came from. */
struct reading {
    char *text;
    size_t *origins;
    size_t len;
    size_t end; /* Of the raw text, less an unfinished sequence. */
};

static void reading_clear(struct reading *reading)
{
    free_wiped(reading->text);
    free(reading->origins);
}

/* Of the control sequence that starts here. 0 if it is unfinished. */
static size_t sequence_length(const char *at, size_t available)
{
    bool csi = available > 1 && at[1] == '[';
    for (size_t len = csi ? 2 : 1; len < available; len++)
        if (at[len] < ' ' || at[len] > (csi ? '?' : '/') || len == SEQUENCE_MAX)
            return at[len] < ' ' ? len : len + 1;
    return 0;
}

/* A sequence parts two words; with `joined`, one that only changes colours does not. */
static struct reading reading_of(const struct buf *raw, bool joined)
{
    struct reading reading = {.text = xcalloc(raw->len + 1, 1),
                              .origins = xcalloc(raw->len + 1, sizeof(size_t))};
    for (size_t len = 0; reading.end < raw->len; reading.end += len) {
        const char *at = raw->data + reading.end;
        len = *at == ESCAPE ? sequence_length(at, raw->len - reading.end) : 1;
        if (len == 0)
            break;
        if (*at == ESCAPE && joined && (at[len - 1] == 'm' || at[len - 1] == 'K'))
            continue;
        reading.origins[reading.len] = reading.end;
        reading.text[reading.len++] = (char)(*at == ESCAPE || *at == '\0' ? ' ' : *at);
    }
    reading.origins[reading.len] = reading.end;
    return reading;
}

static void mark(const struct reading *reading, const struct buf *raw, struct redactor *redactor, bool *marks)
{
    AUTO_FREE bool *found = xcalloc(reading->len + 1, sizeof(*found));
    redact_mark(redactor, reading->text, found);
    for (size_t i = 0; i < reading->len; i++)
        if (found[i] && raw->data[reading->origins[i]] != ESCAPE)
            marks[reading->origins[i]] = true;
}

/* A stray ESC takes the start of a secret for the rest of its sequence, and so hides it from both readings.
 */
static void mark_swallowed(const struct buf *raw, struct redactor *redactor, bool *marks)
{
    char *text = xcalloc(raw->len + 1, 1);
    for (size_t i = 0; i < raw->len; i++)
        text[i] = (char)(raw->data[i] ? raw->data[i] : ' ');
    AUTO_FREE bool *found = xcalloc(raw->len + 1, sizeof(*found));
    redact_mark(redactor, text, found);
    free_wiped(text);
    bool missed = false;
    for (size_t i = 1; i < raw->len; i++) {
        /* Finds can overlap, so another may start after any ESC within one. */
        bool goes_on = found[i - 1] && raw->data[i - 1] != ESCAPE;
        missed = found[i] && raw->data[i] != ESCAPE && (goes_on ? missed : !marks[i]);
        marks[i] = marks[i] || missed;
        /* ESC X would start a control string. */
        marks[i - 1] = marks[i - 1] || (missed && raw->data[i - 1] == ESCAPE);
    }
}

/* Where in the raw text a word or a known secret starts that may yet go on. */
static size_t unsettled_from(const struct reading *reading, const struct redactor *redactor,
                             const bool *marks)
{
    size_t at = reading->len - redact_unsettled(redactor, reading->text, reading->len);
    while (at > 0 && ((unsigned char)reading->text[at - 1] > ' ' || marks[reading->origins[at - 1]]))
        at--;
    return reading->origins[at];
}

/* Where the bytes start that must be remembered, of those before `cut`. */
static size_t context_from(const struct buf *raw, size_t cut)
{
    size_t from = cut > CONTEXT ? cut - CONTEXT : 0;
    const char *end = raw->data + cut;
    const char *key = NULL;
    const char *at = raw->data + (cut > KEY_CONTEXT_MAX ? cut - KEY_CONTEXT_MAX : 0);
    for (; (at = memmem(at, (size_t)(end - at), "-----", 5)); at += 5)
        if (strncmp(at + 5, "BEGIN", 5) == 0 || strncmp(at + 5, "END", 3) == 0)
            key = at[5] == 'B' ? at : NULL;
    return key && (size_t)(key - raw->data) < from ? (size_t)(key - raw->data) : from;
}

/* Of the well-formed UTF-8 character at `at`, or 0. */
static size_t character_length(const char *at, size_t available)
{
    unsigned char lead = (unsigned char)*at;
    if (lead < 0x80)
        return 1;
    size_t len = 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
    json_auto_t *valid = len <= available ? json_stringn(at, len) : NULL;
    return valid ? len : 0;
}

static void add_as_utf8(const struct buf *bytes, struct buf *out)
{
    size_t start = 0;
    for (size_t at = 0, len = 0; at < bytes->len; at += len ? len : 1) {
        len = character_length(bytes->data + at, bytes->len - at);
        if (len > 0)
            continue;
        buf_add(out, bytes->data + start, at - start);
        buf_add_text(out, REPLACEMENT);
        start = at + 1;
    }
    buf_add(out, buf_text(bytes) + start, bytes->len - start);
}

void screen_text_pass(struct screen_text *text, struct redactor *redactor, const char *bytes, size_t len,
                      bool last, struct buf *out)
{
    struct buf *raw = &text->raw;
    raw->max = MIB;
    buf_add(raw, bytes, len);
    AUTO_FREE bool *marks = xcalloc(raw->len + 1, sizeof(*marks));
    CLEANUP(reading_clear) struct reading joined = reading_of(raw, true);
    mark(&joined, raw, redactor, marks);
    if (joined.len < raw->len) {
        CLEANUP(reading_clear) struct reading parted = reading_of(raw, false);
        mark(&parted, raw, redactor, marks);
        mark_swallowed(raw, redactor, marks);
    }

    size_t cut = last ? raw->len : unsettled_from(&joined, redactor, marks);
    if (raw->len - cut > HELD_MAX) {
        cut = raw->len - HELD_MAX / 2;
        for (int i = 0; i < 3 && (raw->data[cut] & 0xc0) == 0x80; i++)
            cut++;
    }
    if (cut <= text->passed)
        return;
    AUTO_BUF struct buf redacted = BUF(MIB);
    (void)redact_marked(raw->data + text->passed, cut - text->passed, marks + text->passed, &redacted);
    add_as_utf8(&redacted, out);
    size_t forgotten = context_from(raw, cut);
    buf_consume(raw, forgotten);
    text->passed = cut - forgotten;
}
