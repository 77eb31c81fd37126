/* What the fuzz targets share. docs/fuzzing.md describes the method. */
#pragma once

#include "common/buf.h"
#include "common/error.h"
#include "common/json.h"
#include "common/text.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SAMPLE_MAX (16 * KIB)
#define PIECES_MAX 16
#define SAMPLE_DIVIDER "\n====\n"
#define SAMPLE_SECRET_MARK "$S"

/* An input is cut at each SAMPLE_DIVIDER. A target gets PIECES_MAX pieces, empty from `count` on. */
struct piece {
    char *bytes; /* In a block of exactly this length, so that ASan sees any read beyond it. */
    size_t len;
    char *text; /* The same, up to any NUL. */
};

/* Returns whether the parser accepted the input, and aborts if a property does not hold. */
typedef bool fuzz_function(const struct piece *in, size_t count);

struct fuzz_target {
    const char *name;
    fuzz_function *run;
};

/* Ends with a row of zeros. */
extern const struct fuzz_target fuzz_targets[];
bool fuzz_run(const struct fuzz_target *target, const void *bytes, size_t len);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_violated(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_violated(const char *file, int line, const char *condition);

bool same_bytes(const struct buf *a, const struct buf *b);
bool holds(const struct buf *bytes, const char *text);
/* The piece's bytes, in a buffer that the caller clears. */
struct buf piece_copy(const struct piece *piece);
/* The same, with `secret` for each SAMPLE_SECRET_MARK. */
struct buf piece_planted(const struct piece *piece, const char *secret);
/* Joins pieces, every second one compressed: mutations would otherwise rarely get past zlib's checksum. */
struct buf pieces_deflated(const struct piece *in, size_t count);

/* A folder that is removed when the process exits. */
const char *scratch_folder(void);
/* Replaces a file in it, and gives its path, to be freed. */
char *scratch_file(const char *name, const void *bytes, size_t len);

/* Each makes one change, which `seed` alone decides. The first fails unless it meets a line of JSON. */
int mutate_json(struct buf *input, uint64_t seed);
void mutate_bytes(struct buf *input, uint64_t seed);

fuzz_function fuzz_advert, fuzz_ceiling, fuzz_channel, fuzz_commit, fuzz_credential, fuzz_delta, fuzz_diff,
    fuzz_dns, fuzz_dotenv, fuzz_endpoint, fuzz_form, fuzz_git_config, fuzz_git_index, fuzz_git_object,
    fuzz_git_refs, fuzz_gitlab, fuzz_graphql, fuzz_hook, fuzz_http_reply, fuzz_http_request, fuzz_jwks,
    fuzz_jwt, fuzz_key, fuzz_lfs, fuzz_log, fuzz_loopback, fuzz_mask, fuzz_pack, fuzz_pattern, fuzz_policy,
    fuzz_provider, fuzz_push, fuzz_reference, fuzz_remote, fuzz_repo, fuzz_rest, fuzz_screen, fuzz_settings,
    fuzz_text, fuzz_trust, fuzz_url, fuzz_wish, fuzz_xml;
