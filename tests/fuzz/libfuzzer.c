/* libFuzzer's way in. One program holds every target, and STINT_FUZZ_TARGET chooses. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t len, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t len, size_t room);

static const struct fuzz_target *chosen;

__attribute__((constructor)) static void choose(void)
{
    json_setup();
    for (chosen = fuzz_targets; chosen->name; chosen++)
        if (text_equal(chosen->name, getenv("STINT_FUZZ_TARGET")))
            return;
    fputs("set STINT_FUZZ_TARGET to the name of a folder in tests/fuzz/corpus\n", stderr);
    exit(EXIT_USAGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    (void)fuzz_run(chosen, bytes, len);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t len, size_t room, unsigned seed)
{
    AUTO_BUF struct buf input = BUF(room);
    if (seed % 3 > 0 || buf_add(&input, bytes, len) < 0 || mutate_json(&input, seed) < 0)
        return LLVMFuzzerMutate(bytes, len, room);
    memcpy(bytes, input.data, input.len);
    return input.len;
}
