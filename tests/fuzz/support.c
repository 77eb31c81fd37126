#include "common/io.h"
#include "common/path.h"
#include "common/remove.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

static char *scratch;

void fuzz_violated(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

bool same_bytes(const struct buf *a, const struct buf *b)
{
    return a->len == b->len && memcmp(buf_text(a), buf_text(b), a->len) == 0;
}

bool holds(const struct buf *bytes, const char *text)
{
    return memmem(buf_text(bytes), bytes->len, text, strlen(text));
}

struct buf piece_copy(const struct piece *piece)
{
    return piece_planted(piece, SAMPLE_SECRET_MARK);
}

struct buf piece_planted(const struct piece *piece, const char *secret)
{
    struct buf out = BUF(16 * MIB);
    const char *at = piece->bytes;
    const char *end = at + piece->len;
    const size_t mark_len = strlen(SAMPLE_SECRET_MARK);
    for (const char *mark = NULL; (mark = memmem(at, (size_t)(end - at), SAMPLE_SECRET_MARK, mark_len));) {
        buf_add(&out, at, (size_t)(mark - at));
        buf_add_text(&out, secret);
        at = mark + mark_len;
    }
    REQUIRE(buf_add(&out, at, (size_t)(end - at)) == 0);
    return out;
}

struct buf pieces_deflated(const struct piece *in, size_t count)
{
    struct buf out = BUF(MIB);
    for (size_t i = 0; i < count; i++) {
        if (i % 2 == 0) {
            buf_add(&out, in[i].bytes, in[i].len);
            continue;
        }
        uLongf len = compressBound(in[i].len);
        AUTO_FREE Bytef *packed = xcalloc(len, 1);
        REQUIRE(compress2(packed, &len, (const Bytef *)in[i].bytes, in[i].len, Z_NO_COMPRESSION) == Z_OK);
        buf_add(&out, packed, len);
    }
    return out;
}

static void remove_scratch(void)
{
    (void)remove_tree(AT_FDCWD, scratch);
}

const char *scratch_folder(void)
{
    if (!scratch) {
        AUTO_FREE char *made = path_join(getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", "stint-fuzz-XXXXXX");
        REQUIRE(mkdtemp(made));
        scratch = path_resolved(made);
        REQUIRE(atexit(remove_scratch) == 0);
    }
    return scratch;
}

char *scratch_file(const char *name, const void *bytes, size_t len)
{
    char *path = path_join(scratch_folder(), name);
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = open_made_folder(AT_FDCWD, parent, 0700);
    (void)unlink(path);
    REQUIRE(create_file(folder, path_name(path), 0600, bytes, len) == 0);
    return path;
}
