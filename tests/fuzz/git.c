/* Git's files, which a sandbox can write. */
#include "common/git_delta.h"
#include "scrubber/git/config.h"
#include "scrubber/git/config_merge.h"
#include "scrubber/git/index.h"
#include "scrubber/git/objects.h"
#include "scrubber/workspace/keeper/mirror.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#define SHA1_LEN 20
#define WANTED_BLOB "hello\n"
#define WANTED_LOOSE "objects/ce/013625030ba8dba906f756967f9e9ca394464a"

/* A merge brings in no entry that neither side has. */
static void check_config_merge(json_t *base, const struct piece *in)
{
    struct error error;
    json_auto_t *changed = git_config_parse(in[1].bytes, in[1].len, &error);
    json_auto_t *allowed = git_config_parse(in[2].bytes, in[2].len, &error);
    AUTO_BUF struct buf text = BUF(GIT_CONFIG_MAX);
    if (!changed || !allowed)
        return;
    REQUIRE(git_config_merge(base, changed, in[2].bytes, in[2].len, &text) == 0);
    json_auto_t *merged = git_config_parse(buf_text(&text), text.len, &error);
    REQUIRE(merged && json_array_extend(allowed, changed) == 0);
    JSON_EACH (entry, merged) {
        bool known = false;
        JSON_EACH (other, allowed)
            known = known || json_equal(entry, other);
        REQUIRE(known);
    }
}

/* A config, a changed one, and a third to carry the changes to. */
bool fuzz_git_config(const struct piece *in, UNUSED size_t count)
{
    struct error error;
    json_auto_t *config = git_config_parse(in->bytes, in->len, &error);
    if (!config)
        return false;
    AUTO_BUF struct buf text = BUF(64 * MIB);
    REQUIRE(git_config_write(config, &text) == 0);
    json_auto_t *again = git_config_parse(buf_text(&text), text.len, &error);
    REQUIRE(json_equal(config, again));
    check_config_merge(config, in);
    return true;
}

static void check_rewriting(const struct git_index *index)
{
    AUTO_BUF struct buf first = BUF(GIT_INDEX_MAX);
    AUTO_BUF struct buf second = BUF(GIT_INDEX_MAX);
    AUTO_INDEX struct git_index again = {.hash_len = index->hash_len};
    REQUIRE(git_index_write(index, &first) == 0 && git_index_parse(&again, first.data, first.len, -1) == 0);
    REQUIRE(again.count == index->count && git_index_write(&again, &second) == 0 &&
            same_bytes(&first, &second));
}

static bool read_indexes(const struct piece *in, size_t hash_len, int folder)
{
    AUTO_INDEX struct git_index base = {.hash_len = hash_len};
    AUTO_INDEX struct git_index changed = {.hash_len = hash_len};
    AUTO_INDEX struct git_index merged = {.hash_len = hash_len};
    if (git_index_parse(&base, in[0].bytes, in[0].len, folder) < 0)
        return false;
    check_rewriting(&base);
    for (size_t i = 0; i < base.count; i++)
        REQUIRE(git_index_tracks(&base, base.entries[i].path));
    if (git_index_parse(&changed, in[1].bytes, in[1].len, folder) == 0) {
        (void)git_index_merge(&merged, &base, &changed, &base);
        check_rewriting(&merged);
    }
    return true;
}

/* An index, a changed one, and the shared half of a split one. */
bool fuzz_git_index(const struct piece *in, size_t count)
{
    AUTO_CLOSE int folder = -1;
    if (count > 2) {
        free(scratch_file("sharedindex.1111111111111111111111111111111111111111", in[2].bytes, in[2].len));
        folder = open(scratch_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return read_indexes(in, SHA1_LEN, folder) || read_indexes(in, GIT_HASH_MAX, folder);
}

/* A pack's listing and then the pack; or no listing, and a loose object. */
bool fuzz_git_object(const struct piece *in, size_t count)
{
    AUTO_BUF struct buf data = pieces_deflated(in + 1, count - 1);
    AUTO_FREE char *listing = scratch_file("objects/pack/a.idx", in->bytes, in->len);
    AUTO_FREE char *file =
        scratch_file(in->len ? "objects/pack/a.pack" : WANTED_LOOSE, buf_text(&data), data.len);

    AUTO_BUF struct buf wanted = BUF(KIB);
    AUTO_BUF struct buf content = BUF(MIB);
    unsigned char hash[SHA1_LEN];
    size_t budget = MIB;
    buf_add_text(&wanted, WANTED_BLOB);
    git_blob_hash(&wanted, hash, sizeof(hash));
    bool found = git_blob_read(scratch_folder(), hash, sizeof(hash), &budget, &content) == 0;
    REQUIRE(unlink(file) == 0 && (!found || same_bytes(&content, &wanted)));
    return found;
}

static bool carry_out(enum outcome (*merge)(struct change *change), const char *path, const struct piece *in)
{
    json_auto_t *base = json_stringn_nocheck(in[0].bytes, in[0].len);
    json_auto_t *changed = json_stringn_nocheck(in[1].bytes, in[1].len);
    json_auto_t *target = json_stringn_nocheck(in[2].bytes, in[2].len);
    struct change change = {.path = path,
                            .to = OUTER,
                            .base = base,
                            .changed = changed,
                            .target = target,
                            .target_changed = true,
                            .result = BUF(MIB)};
    enum outcome outcome = merge(&change);
    REQUIRE(change.result.len == 0 || text_ends_with(change.result.data, "\n"));
    buf_clear(&change.result);
    return outcome == OUTCOME_REPLACE || outcome == OUTCOME_APPEND;
}

/* Packed refs or a reflog: as they were, as the sandbox has left them, and as the host has them. */
bool fuzz_git_refs(const struct piece *in, UNUSED size_t count)
{
    bool packed = carry_out(merge_packed_refs, "packed-refs", in);
    return carry_out(merge_lines, "logs/HEAD", in) || packed;
}

/* A delta and its base. */
bool fuzz_delta(const struct piece *in, UNUSED size_t count)
{
    size_t len = git_delta_length(in[0].bytes, in[0].len, in[1].len);
    if (len > MIB)
        return false;
    AUTO_FREE char *made = xcalloc(len + !len, 1);
    return git_delta_apply(in[0].bytes, in[0].len, in[1].bytes, in[1].len, made) == 0;
}
