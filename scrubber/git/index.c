#include "scrubber/git/index.h"

#include "common/digest.h"
#include "common/io.h"
#include "common/text.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ENTRIES_MAX 8000000
#define FLAG_ASSUMED 0x8000
#define FLAG_EXTENDED 0x4000
#define FLAG_LENGTH 0x0fff
#define STAGE_SHIFT 12
#define EXTENDED_KNOWN 0x6000

struct path_block {
    struct path_block *next;
    size_t used;
    char text[16 * PATH_MAX];
};

/* Reading past the end gives zeros and sets `bad`. */
struct reader {
    const unsigned char *at, *end;
    bool bad;
};

static const unsigned char *take(struct reader *reader, size_t len)
{
    static const unsigned char zeros[64];
    reader->bad = reader->bad || len > (size_t)(reader->end - reader->at);
    if (reader->bad)
        return zeros;
    reader->at += len;
    return reader->at - len;
}

static uint64_t take_number(struct reader *reader, size_t len)
{
    const unsigned char *bytes = take(reader, len);
    uint64_t number = 0;
    for (size_t i = 0; i < len; i++)
        number = number << 8 | bytes[i];
    return number;
}

static size_t take_varint(struct reader *reader)
{
    uint64_t byte = take_number(reader, 1);
    size_t number = byte & 127;
    while ((byte & 128) && number < PATH_MAX) {
        byte = take_number(reader, 1);
        number = (number + 1) << 7 | (byte & 127);
    }
    return number;
}

static char *path_room(struct git_index *index, size_t size)
{
    if (!index->paths || index->paths->used + size > sizeof(index->paths->text)) {
        struct path_block *block = xmalloc(sizeof(*block));
        block->next = index->paths;
        block->used = 0;
        index->paths = block;
    }
    index->paths->used += size;
    index->path_bytes += size;
    return index->paths->text + index->paths->used - size;
}

void git_index_add(struct git_index *index, const struct index_entry *entry)
{
    if (index->count == index->capacity) {
        index->capacity = 2 * index->capacity + 64;
        index->entries = xreallocarray(index->entries, index->capacity, sizeof(*entry));
    }
    index->entries[index->count++] = *entry;
}

static int parse_entry(struct git_index *index, struct reader *reader, bool compressed)
{
    const unsigned char *start = reader->at;
    struct index_entry entry = {0};
    memcpy(entry.stat, take(reader, sizeof(entry.stat)), sizeof(entry.stat));
    memcpy(entry.hash, take(reader, index->hash_len), index->hash_len);
    uint64_t flags = take_number(reader, 2);
    entry.stage = (flags >> STAGE_SHIFT) & 3;
    entry.assumed_unchanged = flags & FLAG_ASSUMED;
    entry.extended = flags & FLAG_EXTENDED ? take_number(reader, 2) & EXTENDED_KNOWN : 0;

    const char *previous = compressed && index->count ? index->entries[index->count - 1].path : "";
    size_t dropped = compressed ? take_varint(reader) : 0;
    size_t kept = strlen(previous) - dropped;
    size_t len = strnlen((const char *)reader->at, (size_t)(reader->end - reader->at));
    const unsigned char *rest = take(reader, len + 1);
    if (reader->bad || dropped > strlen(previous) || kept + len >= PATH_MAX ||
        index->path_bytes > GIT_INDEX_MAX)
        return -1;
    char *path = path_room(index, kept + len + 1);
    memcpy(mempcpy(path, previous, kept), rest, len + 1);
    entry.path = path;
    git_index_add(index, &entry);
    if (!compressed)
        take(reader, (size_t)(start - reader->at) & 7);
    return 0;
}

/* Leaves `link` on the extension that names the other half of a split index, if there is one. */
static int parse_file(struct git_index *index, const char *bytes, size_t len, struct reader *link)
{
    if (len < 12 + index->hash_len || memcmp(bytes, "DIRC", 4) != 0)
        return -1;
    const unsigned char *start = (const unsigned char *)bytes;
    struct reader reader = {.at = start + 4, .end = start + len - index->hash_len};
    uint64_t version = take_number(&reader, 4);
    uint64_t count = take_number(&reader, 4);
    if (version < 2 || version > 4 || count > ENTRIES_MAX)
        return -1;
    while (count-- > 0)
        if (parse_entry(index, &reader, version == 4) < 0)
            return -1;
    while (!reader.bad && reader.at < reader.end) {
        const unsigned char *name = take(&reader, 4);
        size_t size = take_number(&reader, 4);
        const unsigned char *data = take(&reader, size);
        if (!reader.bad && memcmp(name, "link", 4) == 0)
            *link = (struct reader){.at = data, .end = data + size};
        else if ((name[0] < 'A' || name[0] > 'Z') && memcmp(name, "sdir", 4) != 0)
            return -1;
    }
    return reader.bad ? -1 : 0;
}

/* An EWAH bitmap: words that each give a run of equal bits and the number of literal words that follow. */
static bool *take_bitmap(struct reader *reader, size_t count)
{
    bool *bits = xcalloc(count, sizeof(*bits));
    if (reader->at == reader->end)
        return bits;
    take(reader, 4);
    uint64_t literals = 0;
    uint64_t at = 0;
    for (uint64_t words = take_number(reader, 4); words > 0 && !reader->bad; words--) {
        uint64_t word = take_number(reader, 8);
        uint64_t span = literals ? 64 : 64 * (word >> 1 & UINT32_MAX);
        for (uint64_t i = 0; i < span && at + i < count; i++)
            bits[at + i] = word >> (literals ? i : 0) & 1;
        at += span;
        literals = literals ? literals - 1 : word >> 33;
    }
    take(reader, 4);
    return bits;
}

int index_entry_order(const struct index_entry *a, const struct index_entry *b)
{
    int order = strcmp(a->path, b->path);
    return order ? order : a->stage - b->stage;
}

static int compare_entries(const void *a, const void *b)
{
    return index_entry_order(a, b);
}

static int join_halves(struct git_index *index, struct reader *link, int git_dir)
{
    char hex[2 * GIT_HASH_MAX + 1];
    text_hex(take(link, index->hash_len), index->hash_len, hex);
    if (text_made_of(hex, "0"))
        return link->bad ? -1 : 0;
    AUTO_FREE char *name = xasprintf("sharedindex.%s", hex);
    AUTO_BUF struct buf file = BUF(GIT_INDEX_MAX);
    AUTO_INDEX struct git_index shared = {.hash_len = index->hash_len};
    struct reader further = {0};
    if (read_file_no_links(git_dir, name, &file) < 0 ||
        parse_file(&shared, file.data, file.len, &further) < 0)
        return -1;

    AUTO_FREE bool *deleted = take_bitmap(link, shared.count);
    AUTO_FREE bool *replaced = take_bitmap(link, shared.count);
    size_t own = index->count;
    size_t replacements = 0;
    for (size_t i = 0; i < shared.count; i++) {
        if (replaced[i] && replacements == own)
            return -1;
        if (!replaced[i] && !deleted[i])
            git_index_add(index, &shared.entries[i]);
        if (replaced[i] || !deleted[i])
            index->entries[replaced[i] ? replacements++ : index->count - 1].path =
                memcpy(path_room(index, strlen(shared.entries[i].path) + 1), shared.entries[i].path,
                       strlen(shared.entries[i].path) + 1);
    }
    if (index->count > 0)
        qsort(index->entries, index->count, sizeof(*index->entries), compare_entries);
    return link->bad ? -1 : 0;
}

int git_index_parse(struct git_index *index, const char *bytes, size_t len, int git_dir)
{
    struct reader link = {0};
    if (len > 0 &&
        (parse_file(index, bytes, len, &link) < 0 || (link.at && join_halves(index, &link, git_dir) < 0)))
        return -1;
    for (size_t i = 1; i < index->count; i++)
        if (index_entry_order(&index->entries[i - 1], &index->entries[i]) >= 0)
            return -1;
    return 0;
}

uint32_t index_entry_mode(const struct index_entry *entry)
{
    uint32_t mode = 0;
    memcpy(&mode, entry->stat + 24, sizeof(mode));
    return ntohl(mode);
}

static void write_entry(const struct index_entry *entry, size_t hash_len, struct buf *file)
{
    static const char padding[8];
    size_t start = file->len;
    size_t len = strlen(entry->path);
    size_t flags = (len < FLAG_LENGTH ? len : FLAG_LENGTH) | (size_t)entry->stage << STAGE_SHIFT |
                   (entry->extended ? FLAG_EXTENDED : 0) | (entry->assumed_unchanged ? FLAG_ASSUMED : 0);
    const uint16_t words[] = {htons((uint16_t)flags), htons(entry->extended)};
    buf_add(file, entry->stat, sizeof(entry->stat));
    buf_add(file, entry->hash, hash_len);
    buf_add(file, words, entry->extended ? 4 : 2);
    buf_add(file, entry->path, len);
    buf_add(file, padding, 8 - (file->len - start) % 8);
}

int git_index_write(const struct git_index *index, struct buf *file)
{
    bool extended = false;
    bool sparse = false;
    for (size_t i = 0; i < index->count; i++) {
        extended = extended || index->entries[i].extended;
        sparse = sparse || index_entry_mode(&index->entries[i]) == S_IFDIR;
    }
    const uint32_t header[] = {htonl(extended ? 3 : 2), htonl((uint32_t)index->count)};
    buf_add_text(file, "DIRC");
    buf_add(file, header, sizeof(header));
    for (size_t i = 0; i < index->count; i++)
        write_entry(&index->entries[i], index->hash_len, file);
    if (sparse)
        buf_add(file, "sdir\0\0\0\0", 8);
    unsigned char sum[GIT_HASH_MAX];
    digest_for_git(file->data, file->len, sum, index->hash_len);
    buf_add(file, sum, index->hash_len);
    return file->full ? -1 : 0;
}

void git_index_clear(struct git_index *index)
{
    while (index->paths) {
        AUTO_FREE struct path_block *block = index->paths;
        index->paths = block->next;
    }
    free(index->entries);
    *index = (struct git_index){.hash_len = index->hash_len};
}
