/* Replays the corpus through the fuzz targets, and then the same few mutations of it on every run. */
#include "common/io.h"
#include "common/path.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

#define MUTANTS_OF_A_SEED 150
#define MUTATIONS_IN_A_ROW 3

static DIR *open_corpus(const char *name)
{
    AUTO_FREE char *path = path_join(CORPUS_FOLDER, name);
    DIR *folder = opendir(path);
    ck_assert_msg(folder, "there is no %s", path);
    return folder;
}

static struct buf read_seed(DIR *folder, const char *name)
{
    struct buf seed = BUF(SAMPLE_MAX);
    ck_assert_int_eq(read_file(dirfd(folder), name, &seed), 0);
    return seed;
}

/* A target that refused every seed would test little. A seed named finding-* may go either way. */
START_TEST(seeds_are_accepted_unless_they_are_named_bad)
{
    const struct fuzz_target *target = &fuzz_targets[_i];
    AUTO_LISTING DIR *folder = open_corpus(target->name);
    size_t good = 0;
    for (struct dirent *entry = NULL; (entry = next_entry(folder));) {
        AUTO_BUF struct buf seed = read_seed(folder, entry->d_name);
        bool accepted = fuzz_run(target, seed.data, seed.len);
        ck_assert_msg(text_after(entry->d_name, "finding-") || accepted == !text_after(entry->d_name, "bad-"),
                      "%s/%s was %s", target->name, entry->d_name, accepted ? "accepted" : "refused");
        good += accepted;
    }
    ck_assert_msg(good > 0, "%s accepts no seed", target->name);
}
END_TEST

START_TEST(properties_hold_for_mutated_seeds)
{
    const struct fuzz_target *target = &fuzz_targets[_i];
    AUTO_LISTING DIR *folder = open_corpus(target->name);
    for (struct dirent *entry = NULL; (entry = next_entry(folder));) {
        AUTO_BUF struct buf input = {0};
        for (uint64_t round = 0; round < MUTANTS_OF_A_SEED; round++) {
            if (round % MUTATIONS_IN_A_ROW == 0) {
                buf_clear(&input);
                input = read_seed(folder, entry->d_name);
            }
            if (round % 4 == 3 || mutate_json(&input, round) < 0)
                mutate_bytes(&input, round);
            (void)fuzz_run(target, input.data, input.len);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    int count = 0;
    while (fuzz_targets[count].name)
        count++;
    tcase_add_loop_test(tests, seeds_are_accepted_unless_they_are_named_bad, 0, count);
    tcase_add_loop_test(tests, properties_hold_for_mutated_seeds, 0, count);
}
