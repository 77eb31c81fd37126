#include "tests/fuzz/fuzz.h"

/* Each has its seeds in corpus/NAME. */
const struct fuzz_target fuzz_targets[] = {
    {"advert", fuzz_advert},
    {"ceiling", fuzz_ceiling},
    {"channel", fuzz_channel},
    {"commit", fuzz_commit},
    {"credential", fuzz_credential},
    {"delta", fuzz_delta},
    {"diff", fuzz_diff},
    {"dns", fuzz_dns},
    {"dotenv", fuzz_dotenv},
    {"endpoint", fuzz_endpoint},
    {"form", fuzz_form},
    {"git_config", fuzz_git_config},
    {"git_index", fuzz_git_index},
    {"git_object", fuzz_git_object},
    {"git_refs", fuzz_git_refs},
    {"gitlab", fuzz_gitlab},
    {"graphql", fuzz_graphql},
    {"hook", fuzz_hook},
    {"http_reply", fuzz_http_reply},
    {"http_request", fuzz_http_request},
    {"jwks", fuzz_jwks},
    {"jwt", fuzz_jwt},
    {"key", fuzz_key},
    {"lfs", fuzz_lfs},
    {"log", fuzz_log},
    {"loopback", fuzz_loopback},
    {"mask", fuzz_mask},
    {"pack", fuzz_pack},
    {"pattern", fuzz_pattern},
    {"policy", fuzz_policy},
    {"provider", fuzz_provider},
    {"push", fuzz_push},
    {"reference", fuzz_reference},
    {"remote", fuzz_remote},
    {"repo", fuzz_repo},
    {"rest", fuzz_rest},
    {"screen", fuzz_screen},
    {"settings", fuzz_settings},
    {"text", fuzz_text},
    {"trust", fuzz_trust},
    {"url", fuzz_url},
    {"wish", fuzz_wish},
    {"xml", fuzz_xml},
    {0},
};

static struct piece piece_of(const char *bytes, size_t len)
{
    return (struct piece){memcpy(xcalloc(len ? len : 1, 1), bytes, len), len, xstrndup(bytes, len)};
}

bool fuzz_run(const struct fuzz_target *target, const void *bytes, size_t len)
{
    struct piece pieces[PIECES_MAX];
    const char *at = len ? bytes : "";
    const char *end = at + (len < SAMPLE_MAX ? len : SAMPLE_MAX);
    size_t count = 0;
    while (at && count < PIECES_MAX) {
        const char *divider = memmem(at, (size_t)(end - at), SAMPLE_DIVIDER, strlen(SAMPLE_DIVIDER));
        pieces[count++] = piece_of(at, (size_t)((divider ? divider : end) - at));
        at = divider ? divider + strlen(SAMPLE_DIVIDER) : NULL;
    }
    char nothing[] = "";
    for (size_t i = count; i < PIECES_MAX; i++)
        pieces[i] = (struct piece){nothing, 0, nothing};

    bool accepted = target->run(pieces, count);
    for (size_t i = 0; i < count; i++) {
        free(pieces[i].bytes);
        free(pieces[i].text);
    }
    return accepted;
}
