#define ZLIB_CONST
#include "scrubber/git/objects.h"

#include "common/digest.h"
#include "common/git_delta.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/index.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define OBJECT_MAX (8 * MIB)
#define DELTAS_MAX 256
#define BLOCK (4 * KIB) /* Also the least that a look at any file costs. */
#define MORE 0x80       /* In a byte of a number, says that another follows. */
#define LISTING_MAGIC 0xff744f63
#define FANOUT_AT 8
#define NAMES_AT (FANOUT_AT + 256 * 4)
#define OFFSET_IS_LARGE 0x80000000U

enum object_type {
    BLOB = 3,
    DELTA_BY_OFFSET = 6,
    DELTA_BY_NAME = 7,
};

struct source {
    int data;
    int listing; /* The pack's .idx file. */
    size_t hash_len;
    size_t *budget;
};

static bool spend(size_t *budget, size_t amount)
{
    *budget -= amount < *budget ? amount : *budget;
    return *budget > 0;
}

static int inflate_at(const struct source *source, uint64_t offset, struct buf *out)
{
    unsigned char in[BLOCK];
    unsigned char made[4 * BLOCK];
    z_stream stream = {0};
    int status = inflateInit(&stream);
    while (status == Z_OK) {
        if (stream.avail_in == 0) {
            ssize_t len = pread(source->data, in, sizeof(in), (off_t)(offset + stream.total_in));
            stream.next_in = in;
            stream.avail_in = len > 0 && spend(source->budget, BLOCK) ? (uInt)len : 0;
        }
        stream.next_out = made;
        stream.avail_out = sizeof(made);
        status = inflate(&stream, Z_NO_FLUSH);
        size_t len = sizeof(made) - stream.avail_out;
        if (!spend(source->budget, len) || buf_add(out, made, len) < 0)
            status = Z_MEM_ERROR;
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END ? 0 : -1;
}

/* 0 where the file ends. */
static uint64_t number_at(int fd, uint64_t offset, size_t len)
{
    uint64_t number = 0;
    return pread(fd, &number, len, (off_t)offset) == (ssize_t)len ? be64toh(number) >> (64 - 8 * len) : 0;
}

/* Where the pack has this object; 0 if nowhere. */
static uint64_t find_in_pack(const struct source *pack, const unsigned char *hash)
{
    if (number_at(pack->listing, 0, 4) != LISTING_MAGIC)
        return 0;
    uint64_t count = number_at(pack->listing, NAMES_AT - 4, 4);
    uint64_t offsets = NAMES_AT + count * (pack->hash_len + 4);
    uint64_t low = hash[0] ? number_at(pack->listing, FANOUT_AT + 4 * (hash[0] - UINT64_C(1)), 4) : 0;
    for (uint64_t high = number_at(pack->listing, FANOUT_AT + UINT64_C(4) * hash[0], 4); low < high;) {
        uint64_t middle = low + (high - low) / 2;
        unsigned char name[GIT_HASH_MAX] = {0};
        (void)!pread(pack->listing, name, pack->hash_len, (off_t)(NAMES_AT + middle * pack->hash_len));
        int order = memcmp(hash, name, pack->hash_len);
        if (order == 0) {
            uint64_t offset = number_at(pack->listing, offsets + 4 * middle, 4);
            return offset & OFFSET_IS_LARGE
                       ? number_at(pack->listing, offsets + 4 * count + 8 * (offset - OFFSET_IS_LARGE), 8)
                       : offset;
        }
        low = order > 0 ? middle + 1 : low;
        high = order > 0 ? high : middle;
    }
    return 0;
}

static int apply_delta_at(const struct source *pack, uint64_t offset, struct buf *object)
{
    AUTO_BUF struct buf delta = BUF(OBJECT_MAX);
    AUTO_BUF struct buf base = *object;
    *object = BUF(base.max);
    if (inflate_at(pack, offset, &delta) < 0)
        return -1;
    size_t len = git_delta_length(buf_text(&delta), delta.len, base.len);
    if (buf_reserve(object, len) < 0 || !spend(pack->budget, len))
        return -1;
    object->len = len;
    return git_delta_apply(buf_text(&delta), delta.len, buf_text(&base), base.len, object->data);
}

static int unpack(const struct source *pack, uint64_t offset, int depth, struct buf *object)
{
    /* With more zeros at its end than can be taken below. */
    unsigned char head[128] = {0};
    if (offset == 0 || offset > INT64_MAX / 2 || depth > DELTAS_MAX ||
        pread(pack->data, head, sizeof(head) / 2, (off_t)offset) <= 0)
        return -1;
    unsigned type = (head[0] >> 4) & 7;
    const unsigned char *at = head;
    while (*at++ & MORE)
        ;
    if (type == BLOB)
        return inflate_at(pack, offset + (uint64_t)(at - head), object);

    uint64_t base = 0;
    if (type == DELTA_BY_NAME) {
        base = find_in_pack(pack, at);
        at += pack->hash_len;
    } else if (type == DELTA_BY_OFFSET) {
        uint64_t distance = *at & 0x7f;
        while (*at++ & MORE)
            distance = (distance + 1) << 7 | (*at & 0x7f);
        base = distance < offset ? offset - distance : 0;
    }
    return unpack(pack, base, depth + 1, object) < 0
               ? -1
               : apply_delta_at(pack, offset + (uint64_t)(at - head), object);
}

/* Whatever it is, opening it does not block, and reading it by offset fails unless it is a file. */
static int open_data(int folder, const char *name)
{
    return open_no_links(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
}

static int read_packed(int objects, struct source pack, const unsigned char *hash, struct buf *object)
{
    AUTO_LISTING DIR *folder = open_listing(objects, "pack");
    for (struct dirent *entry = NULL; (entry = next_entry(folder)) && spend(pack.budget, BLOCK);) {
        if (!text_ends_with(entry->d_name, ".idx"))
            continue;
        AUTO_CLOSE int listing = open_data(dirfd(folder), entry->d_name);
        pack.listing = listing;
        uint64_t offset = find_in_pack(&pack, hash);
        if (offset == 0)
            continue;
        AUTO_FREE char *name = xasprintf("%.*spack", (int)(strlen(entry->d_name) - 3), entry->d_name);
        AUTO_CLOSE int data = open_data(dirfd(folder), name);
        pack.data = data;
        return unpack(&pack, offset, 0, object);
    }
    return -1;
}

void git_blob_hash(const struct buf *content, unsigned char *hash, size_t hash_len)
{
    AUTO_BUF struct buf blob = BUF(content->len + KIB);
    buf_printf(&blob, "blob %zu", content->len);
    buf_add(&blob, "", 1);
    buf_add(&blob, content->data, content->len);
    digest_for_git(blob.data, blob.len, hash, hash_len);
}

int git_blob_read(const char *common_dir, const unsigned char *hash, size_t hash_len, size_t *budget,
                  struct buf *content)
{
    char hex[2 * GIT_HASH_MAX + 1];
    text_hex(hash, hash_len, hex);
    AUTO_FREE char *name = xasprintf("%.2s/%s", hex, hex + 2);
    AUTO_FREE char *path = path_join(common_dir, "objects");
    AUTO_CLOSE int objects = open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    AUTO_CLOSE int loose = open_data(objects, name);
    struct source source = {.data = loose, .hash_len = hash_len};
    source.budget = budget;

    AUTO_BUF struct buf object = BUF(OBJECT_MAX);
    if ((loose >= 0 ? inflate_at(&source, 0, &object) : read_packed(objects, source, hash, &object)) < 0)
        return -1;
    if (loose >= 0)
        buf_consume(&object, strlen(buf_text(&object)) + 1);
    unsigned char found[GIT_HASH_MAX];
    git_blob_hash(&object, found, hash_len);
    return memcmp(found, hash, hash_len) == 0 ? buf_add(content, object.data, object.len) : -1;
}
