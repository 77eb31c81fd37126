#include "common/git_delta.h"

#include <string.h>

#define MORE 0x80 /* In a byte of a number, says that another follows. */
#define COPY_DEFAULT 0x10000

/* Reading past the end gives zeros and sets `bad`. */
struct reader {
    const char *at, *end;
    bool bad;
};

static unsigned take_byte(struct reader *reader)
{
    reader->bad = reader->bad || reader->at == reader->end;
    return reader->bad ? 0 : (unsigned char)*reader->at++;
}

static size_t take_length(struct reader *reader)
{
    size_t length = 0;
    for (unsigned byte = MORE, shift = 0; (byte & MORE) && !reader->bad; shift += 7) {
        reader->bad = shift > 28;
        byte = take_byte(reader);
        length |= byte & 0x7f ? (size_t)(byte & 0x7f) << shift : 0;
    }
    return length;
}

/* A number of which only the bytes named in `present` are there. */
static size_t take_sparse(struct reader *reader, unsigned present)
{
    size_t number = 0;
    for (unsigned i = 0; present >> i; i++)
        if (present & (1U << i))
            number |= (size_t)take_byte(reader) << (8 * i);
    return number;
}

static size_t take_header(struct reader *reader, size_t base_len)
{
    bool fits = take_length(reader) == base_len;
    size_t length = take_length(reader);
    return fits && !reader->bad ? length : SIZE_MAX;
}

/* The bytes that the next instruction adds, or NULL. */
static const char *take_piece(struct reader *reader, const char *base, size_t base_len, size_t *len)
{
    unsigned code = take_byte(reader);
    if (!(code & MORE)) {
        *len = code;
        if (code == 0 || code > (size_t)(reader->end - reader->at))
            return NULL;
        reader->at += code;
        return reader->at - code;
    }
    size_t from = take_sparse(reader, code & 0xf);
    *len = take_sparse(reader, (code >> 4) & 0x7);
    *len = *len ? *len : COPY_DEFAULT;
    return reader->bad || from > base_len || *len > base_len - from ? NULL : base + from;
}

size_t git_delta_length(const char *delta, size_t delta_len, size_t base_len)
{
    return take_header(&(struct reader){.at = delta, .end = delta + delta_len}, base_len);
}

int git_delta_apply(const char *delta, size_t delta_len, const char *base, size_t base_len, char *made)
{
    struct reader reader = {.at = delta, .end = delta + delta_len};
    size_t missing = take_header(&reader, base_len);
    if (missing == SIZE_MAX)
        return -1;
    for (size_t len = 0; reader.at < reader.end; missing -= len) {
        const char *piece = take_piece(&reader, base, base_len, &len);
        if (!piece || len > missing)
            return -1;
        made = mempcpy(made, piece, len);
    }
    return missing == 0 ? 0 : -1;
}
