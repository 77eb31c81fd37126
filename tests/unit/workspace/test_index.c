/* Real git's indexes are read in tests/e2e. These are the ones that git would never write. */
#include "scrubber/git/index.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

static const char *const paths[] = {"a", "a.b", "a/b", "b/c/d"};

/* One character for each path: its content, or "-" for none. */
static void fill(struct git_index *index, const char *contents)
{
    index->hash_len = 20;
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        if (contents[i] != '-')
            git_index_add(index,
                          &(struct index_entry){.path = paths[i], .hash = {(unsigned char)contents[i]}});
}

static const struct {
    const char *base, *changed, *target, *merged;
} merges[] = {
    {"1111", "1111", "2-11", "2-11"}, {"11--", "121-", "11-3", "1213"}, {"1111", "-111", "1112", "-112"},
    {"1---", "2---", "3---", "2---"}, {"----", "1111", "----", "1111"},
};

START_TEST(merges_path_by_path)
{
    AUTO_INDEX struct git_index base = {0};
    AUTO_INDEX struct git_index changed = {0};
    AUTO_INDEX struct git_index target = {0};
    AUTO_INDEX struct git_index expected = {0};
    AUTO_INDEX struct git_index merged = {0};
    fill(&base, merges[_i].base);
    fill(&changed, merges[_i].changed);
    fill(&target, merges[_i].target);
    fill(&expected, merges[_i].merged);
    ck_assert(git_index_merge(&merged, &base, &changed, &target) ==
              (strcmp(merges[_i].target, merges[_i].merged) != 0));
    ck_assert_uint_eq(merged.count, expected.count);
    for (size_t i = 0; i < merged.count; i++) {
        ck_assert_str_eq(merged.entries[i].path, expected.entries[i].path);
        ck_assert_int_eq(merged.entries[i].hash[0], expected.entries[i].hash[0]);
    }
}
END_TEST

START_TEST(tracks_files_and_folders_but_not_prefixes)
{
    AUTO_INDEX struct git_index index = {0};
    fill(&index, "-111");
    ck_assert(git_index_tracks(&index, "a") && git_index_tracks(&index, "a.b") &&
              git_index_tracks(&index, "b/c"));
    ck_assert(!git_index_tracks(&index, "a.") && !git_index_tracks(&index, "c"));
}
END_TEST

/* From a block of exactly that size, so that the sanitizer sees a read past it. */
static int parse_copy(const char *bytes, size_t len)
{
    AUTO_FREE char *copy = memcpy(xcalloc(len, 1), bytes, len);
    AUTO_INDEX struct git_index index = {.hash_len = 20};
    int r = git_index_parse(&index, copy, len, -1);
    for (size_t i = 1; r == 0 && i < index.count; i++)
        ck_assert_int_lt(index_entry_order(&index.entries[i - 1], &index.entries[i]), 0);
    return r;
}

START_TEST(damage_is_refused_or_leaves_a_sorted_index)
{
    AUTO_INDEX struct git_index index = {0};
    AUTO_BUF struct buf file = BUF(KIB);
    fill(&index, "1234");
    ck_assert_int_eq(git_index_write(&index, &file), 0);
    ck_assert_int_eq(parse_copy(file.data, file.len), 0);
    for (size_t len = 1; len < file.len; len++)
        ck_assert_int_eq(parse_copy(file.data, len), -1);
    file.data[7] = (char)_i;
    for (size_t at = 0; at < file.len; at++) {
        for (int bit = 0; bit < 8; bit++) {
            file.data[at] = (char)(file.data[at] ^ 1 << bit);
            (void)parse_copy(file.data, file.len);
            file.data[at] = (char)(file.data[at] ^ 1 << bit);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, merges_path_by_path, merges);
    tcase_add_test(tests, tracks_files_and_folders_but_not_prefixes);
    tcase_add_loop_test(tests, damage_is_refused_or_leaves_a_sorted_index, 2, 5);
}
