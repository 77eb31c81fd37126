/* Packs that lie, or are cut or damaged anywhere, prove nothing and break nothing. */
#include "broker/forge/pack.h"
#include "tests/unit/unit.h"

#include <string.h>
#include <zlib.h>

#define OLD "1111111111111111111111111111111111111111"
#define TREE "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\n"
#define CHILD TREE "parent " OLD "\n\nx\n"
/* From `git hash-object -t commit --literally`, of CHILD and of CHILD with a "y" after it. */
#define CHILD_ID "bd407544b415671ffdb40be512a1a36bcc483ecb"
#define SIBLING_ID "45c595edba3d92068f4239848c5281ac2037868b"
#define CHILD_LEN "\x61"

#define COMMIT 1
#define DELTA 6
#define BYTES(text) ((struct bytes){(text), sizeof(text) - 1})

static void add_object(struct buf *pack, unsigned type, size_t claimed, struct bytes content)
{
    size_t distance = pack->len - 12;
    buf_add_char(pack, (char)(0x80 | type << 4 | (claimed & 0xf)));
    for (claimed >>= 4; claimed > 0x7f; claimed >>= 7)
        buf_add_char(pack, (char)(0x80 | (claimed & 0x7f)));
    buf_add_char(pack, (char)claimed);
    if (type == DELTA)
        buf_add_char(pack, (char)distance);
    unsigned char packed[256];
    uLongf len = sizeof(packed);
    ck_assert_int_eq(compress(packed, &len, (const Bytef *)content.at, content.len), Z_OK);
    buf_add(pack, packed, len);
}

static void make_pack(struct buf *pack, size_t claimed, struct bytes delta)
{
    buf_add(pack, "PACK\0\0\0\2\0\0\0\2", 12);
    add_object(pack, COMMIT, claimed, BYTES(CHILD));
    add_object(pack, DELTA, delta.len, delta);
}

/* From an exact copy, so that the sanitizers see a read past its end. */
static json_t *commits_of(const struct buf *pack, size_t len, bool *cut_short)
{
    AUTO_FREE char *copy = xcalloc(1, len);
    memcpy(copy, pack->data, len);
    return pack_commits((struct bytes){copy, len}, false, cut_short);
}

#define GOOD_DELTA CHILD_LEN "\x62\x90" CHILD_LEN "\x01y"
#define ROW(claimed, delta, commits)                                                                         \
    {                                                                                                        \
        (claimed), {(delta), sizeof(delta) - 1}, (commits)                                                   \
    }

static const struct {
    size_t claimed;
    struct bytes delta;
    size_t commits;
} packs[] = {
    ROW(sizeof(CHILD) - 1, GOOD_DELTA, 2),
    ROW(sizeof(CHILD) - 2, GOOD_DELTA, 0),
    ROW(sizeof(CHILD), GOOD_DELTA, 0),
    ROW(SIZE_MAX, GOOD_DELTA, 0),
    ROW(sizeof(CHILD) - 1, CHILD_LEN "\x62\x90\x62", 1),                   /* Copies past the base. */
    ROW(sizeof(CHILD) - 1, CHILD_LEN "\x05\x90" CHILD_LEN, 1),             /* Makes more than it says. */
    ROW(sizeof(CHILD) - 1, CHILD_LEN "\x63\x90" CHILD_LEN "\x01y", 1),     /* Makes less. */
    ROW(sizeof(CHILD) - 1, CHILD_LEN "\xff\xff\xff\x7f\x90" CHILD_LEN, 1), /* Asks for 256 MiB. */
    ROW(sizeof(CHILD) - 1, CHILD_LEN "\x62\x90" CHILD_LEN "\x7fy", 1),     /* Inserts what is not there. */
};

START_TEST(only_objects_that_are_what_they_claim_count)
{
    AUTO_BUF struct buf pack = BUF(KIB);
    bool cut_short = false;
    make_pack(&pack, packs[_i].claimed, packs[_i].delta);
    json_auto_t *commits = commits_of(&pack, pack.len, &cut_short);
    ck_assert_uint_eq(json_object_size(commits), packs[_i].commits);
    json_auto_t *frontier = pack_frontier(commits, NULL, OLD, SIBLING_ID);
    ck_assert_int_eq(frontier == NULL, packs[_i].commits == 2);
}
END_TEST

START_TEST(a_shallow_commit_has_no_parents)
{
    AUTO_BUF struct buf pack = BUF(KIB);
    bool cut_short = false;
    make_pack(&pack, strlen(CHILD), BYTES(GOOD_DELTA));
    json_auto_t *commits = commits_of(&pack, pack.len, &cut_short);
    json_auto_t *shallow = json_pack("{sb}", CHILD_ID, true);
    ck_assert_ptr_null(pack_frontier(commits, NULL, OLD, CHILD_ID));
    json_auto_t *frontier = pack_frontier(commits, shallow, OLD, CHILD_ID);
    ck_assert(frontier && json_array_size(frontier) == 0);
}
END_TEST

START_TEST(a_cut_pack_asks_for_more_and_a_damaged_one_invents_no_commit)
{
    AUTO_BUF struct buf pack = BUF(KIB);
    make_pack(&pack, strlen(CHILD), BYTES(GOOD_DELTA));
    for (size_t at = 1; at < pack.len; at++) {
        bool cut_short = false;
        json_decref(commits_of(&pack, at, &cut_short));
        ck_assert(cut_short);
        for (unsigned bit = 0; bit < 8; bit++) {
            ((unsigned char *)pack.data)[at] ^= (unsigned char)(1U << bit);
            json_auto_t *commits = commits_of(&pack, pack.len, &cut_short);
            json_object_del(commits, CHILD_ID);
            json_object_del(commits, SIBLING_ID);
            ck_assert_uint_eq(json_object_size(commits), 0);
            ((unsigned char *)pack.data)[at] ^= (unsigned char)(1U << bit);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, only_objects_that_are_what_they_claim_count, packs);
    tcase_add_test(tests, a_shallow_commit_has_no_parents);
    tcase_add_test(tests, a_cut_pack_asks_for_more_and_a_damaged_one_invents_no_commit);
}
