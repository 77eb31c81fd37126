#include "common/text.h"

#include "common/buf.h"

#include <fnmatch.h>
#include <string.h>

bool text_equal(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);
    return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text);
    size_t tail = strlen(suffix);
    return len >= tail && strcmp(text + len - tail, suffix) == 0;
}

bool text_in(const char *text, const char *const *list)
{
    STRV_EACH (item, list)
        if (text_equal(text, item))
            return true;
    return false;
}

bool text_matches_any(const char *text, const char *const *patterns)
{
    STRV_EACH (pattern, patterns) {
        bool may_match = pattern[0] == text[0] || pattern[0] == '*' || pattern[0] == '?' ||
                         pattern[0] == '[' || pattern[0] == '\\';
        if (may_match && fnmatch(pattern, text, 0) == 0)
            return true;
    }
    return false;
}

bool text_made_of(const char *text, const char *characters)
{
    return text[0] != '\0' && text[strspn(text, characters)] == '\0';
}

bool text_has_control(const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if ((unsigned char)text[i] < 0x20 || text[i] == 0x7f)
            return true;
    return false;
}

void text_lower(char *text)
{
    for (; *text; text++)
        if (*text >= 'A' && *text <= 'Z')
            *text = (char)(*text - 'A' + 'a');
}

int text_copy(char *to, size_t size, const char *from, size_t len)
{
    if (len >= size || memchr(from, '\0', len))
        return -1;
    memmove(to, from, len);
    to[len] = '\0';
    return 0;
}

int text_to_number(const char *text, uint64_t max, uint64_t *number)
{
    if (!text_made_of(text, TEXT_DIGITS))
        return -1;
    uint64_t value = 0;
    for (; *text; text++) {
        uint64_t digit = (uint64_t)(*text - '0');
        if (digit > max || value > (max - digit) / 10)
            return -1;
        value = value * 10 + digit;
    }
    *number = value;
    return 0;
}

void text_hex(const void *bytes, size_t len, char *hex)
{
    static const char digits[] = "0123456789abcdef";
    const unsigned char *in = bytes;
    for (size_t i = 0; i < len; i++) {
        hex[2 * i] = digits[in[i] >> 4];
        hex[2 * i + 1] = digits[in[i] & 0xf];
    }
    hex[2 * len] = '\0';
}

static int hex_digit(char c)
{
    static const char digits[] = TEXT_HEX TEXT_DIGITS "ABCDEF";
    const char *at = c ? strchr(digits, c) : NULL;
    return at ? (int)(at - digits) % 16 : -1;
}

int text_hex_byte(const char *text)
{
    int high = hex_digit(text[0]);
    int low = high < 0 ? -1 : hex_digit(text[1]);
    return low < 0 ? -1 : high * 16 + low;
}

size_t text_character_start(const char *text, size_t at)
{
    for (int back = 0; back < 3 && at > 0 && ((unsigned char)text[at] & 0xc0) == 0x80; back++)
        at--;
    return at;
}

const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

size_t text_distance(const char *a, const char *b)
{
    size_t row[64] = {0};
    size_t len = strlen(b);
    if (len >= ARRAY_SIZE(row))
        return SIZE_MAX;
    for (size_t j = 0; j <= len; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= len; j++) {
            size_t best = smaller(diagonal + (*a != b[j - 1]), smaller(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[len];
}

static bool steers_terminal(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* The length of the well-formed, harmless UTF-8 character at `in`, or 0. */
static size_t printable_length(const unsigned char *in, size_t available)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (in[0] < 0x80)
        return steers_terminal(in[0]) ? 0 : 1;

    size_t len = 2 + (size_t)(in[0] >= 0xe0) + (size_t)(in[0] >= 0xf0);
    if (in[0] < 0xc0 || in[0] > 0xf4 || len > available)
        return 0;
    uint32_t c = in[0] & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return 0;
        c = c << 6 | (in[i] & 0x3fU);
    }
    bool valid = c >= least[len] && c <= 0x10ffff && (c < 0xd800 || c > 0xdfff);
    return valid && !steers_terminal(c) ? len : 0;
}

char *text_printable(const char *text, size_t len)
{
    char *safe = xcalloc(len + 1, 4);
    char *out = safe;
    for (size_t i = 0; i < len;) {
        size_t n = printable_length((const unsigned char *)text + i, len - i);
        if (n > 0) {
            out = mempcpy(out, text + i, n);
            i += n;
        } else {
            text_hex(text + i++, 1, stpcpy(out, "\\x"));
            out += 4;
        }
    }
    return safe;
}

char *shell_quoted(const char *text)
{
    /* At the start of a word, zsh expands "=" and fish "%". */
    if (text_made_of(text, TEXT_ALNUM "/._-+:,@=%") && !strchr("=%", text[0]))
        return xstrdup(text);
    AUTO_BUF struct buf word = BUF(4 * strlen(text) + 2);
    buf_add_char(&word, '\'');
    for (; *text; text++) {
        /* Even within quotes, fish takes a backslash before a quote or a backslash for an escape. */
        bool escapes = *text == '\\' && (text[1] == '\0' || text[1] == '\'' || text[1] == '\\');
        if (*text == '\'' || escapes)
            buf_printf(&word, "'\\%c'", *text);
        else
            buf_add_char(&word, *text);
    }
    buf_add_char(&word, '\'');
    return xstrdup(buf_text(&word));
}
