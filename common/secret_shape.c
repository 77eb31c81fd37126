#include "common/secret_shape.h"

#include "common/text.h"

#include <string.h>

#define TOKEN_CHARACTERS TEXT_ALNUM "_-.+/=~"
#define RANDOM_LEN_LEAST 20
#define RANDOM_CHANGES_LEAST 5 /* Between digits and letters. */
#define LOGIN_LEN_MAX 1024
#define KEY_SHORT_WORDS_MAX 16 /* In a row, as in a key's headers. */

/* A prefix, and the least that follows it: issuers change their lengths. */
static const struct {
    const char *prefix;
    size_t least;
} shapes[] = {
    {"ghp_", 20},
    {"gho_", 20},
    {"ghu_", 20},
    {"ghs_", 20},
    {"ghr_", 20},
    {"github_pat_", 20},
    {"glpat-", 16},
    {"glcbt-", 16},
    {"gldt-", 16},
    {"glrt-", 16},
    {"glptt-", 16},
    {"gloas-", 16},
    {"glagent-", 16},
    {"glsoat-", 16},
    {"glft-", 16},
    {"GR1348941", 16},
    {"AKIA", 16},
    {"ASIA", 16},
    {"ABIA", 16},
    {"ACCA", 16},
    {"ABSK", 32},
    {"bedrock-api-key-", 16},
    {"AIza", 30},
    {"ya29.", 20},
    {"GOCSPX-", 20},
    {"1//", 40},
    {"AccountKey=", 20},
    {"SharedAccessKey=", 20},
    {"sk-", 24},
    {"hf_", 30},
    {"api_org_", 30},
    {"pplx-", 30},
    {"gsk_", 30},
    {"xai-", 30},
    {"npm_", 36},
    {"pypi-AgE", 20},
    {"rubygems_", 32},
    {"CLOJARS_", 32},
    {"AKCp", 32},
    {"cmVmd", 32},
    {"dckr_pat_", 20},
    {"hvs.", 20},
    {"hvb.", 20},
    {"ops_eyJ", 20},
    {"dp.pt.", 20},
    {"AGE-SECRET-KEY-1", 20},
    {"dop_v1_", 20},
    {"doo_v1_", 20},
    {"dor_v1_", 20},
    {"fo1_", 30},
    {"fm2_", 30},
    {"HRKU-", 20},
    {"LTAI", 16},
    {"pul-", 32},
    {"atlasv1.", 20},
    {"sha256~", 32},
    {"dapi", 32},
    {"pscale_tkn_", 20},
    {"pscale_pw_", 20},
    {"xoxb-", 16},
    {"xoxp-", 16},
    {"xoxe", 16},
    {"xoxa-", 16},
    {"xoxr-", 16},
    {"xapp-", 16},
    {"hooks.slack.com/services/", 8},
    {"discord.com/api/webhooks/", 8},
    {"sig=", 16},
    {"Signature=", 16},
    {"sk_live_", 10},
    {"rk_live_", 10},
    {"sk_test_", 10},
    {"shpat_", 20},
    {"SG.", 40},
    {"sntrys_", 20},
    {"sntryu_", 20},
    {"glsa_", 20},
    {"glc_", 30},
    {"lin_api_", 20},
    {"ntn_", 30},
    {"PMAK-", 20},
    {"sgp_", 30},
    {"k8s-aws-v1.", 20},
    {"eyJ", 40},
    {"Bearer ", 12},
    {"Basic ", 12},
    {"eC1hY2Nlc3MtdG9rZW46", 4},
    {"LS0tLS1CRUdJTi", 20},
    {"PRIVATE KEY-----", 0},
    {"PRIVATE KEY BLOCK-----", 0},
};

/* Where the secret part of a token that starts here begins, or NULL. */
static const char *token_at(const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        const char *rest = shapes[i].prefix[0] == text[0] ? text_after(text, shapes[i].prefix) : NULL;
        if (!rest)
            continue;
        /* Counted by hand, so that a long run of token characters is not measured again at each prefix in it.
         */
        size_t len = 0;
        bool wordlike = shapes[i].least > 0;
        for (; len < shapes[i].least && rest[len] && strchr(TOKEN_CHARACTERS, rest[len]); len++)
            wordlike = wordlike && strchr(TEXT_LOWER "_-./", rest[len]);
        /* A path, a name such as npm_config_cache, and "Basic authentication" are words with separators. */
        bool separated = memchr(rest, '_', len) || memchr(rest, '/', len) || rest[-1] == ' ';
        if (len == shapes[i].least && !(wordlike && separated))
            return rest;
    }
    return NULL;
}

/* The length of the login, with its "@", in the URL whose "://" is at `marker`. */
static size_t login_length(const char *text, const char *marker)
{
    const char *authority = marker + strlen("://");
    size_t len = strcspn(authority, "/ \t\r\n\"");
    /* After a colon that no port follows, a slash is part of a password. */
    const char *colon = authority[0] == '[' ? NULL : memchr(authority, ':', len);
    if (colon && !memchr(authority, '@', len) && colon + 1 + strspn(colon + 1, TEXT_DIGITS) < authority + len)
        len = strcspn(authority, " \t\r\n\"");
    const char *at = memrchr(authority, '@', len);
    bool ssh = marker - text >= 3 && text_after(marker - 3, "ssh");
    if (!at || (ssh && !memchr(authority, ':', (size_t)(at - authority))))
        return 0;
    return (size_t)(at + 1 - authority);
}

bool text_holds_secret(const char *text)
{
    for (const char *at = text; *at; at++) {
        bool word_start = at == text || !strchr(TEXT_ALNUM, at[-1]);
        if ((word_start && token_at(at)) || (text_after(at, "://") && login_length(text, at) > 0))
            return true;
    }
    return false;
}

char *text_without_logins(const char *text)
{
    char *copy = xcalloc(strlen(text) + 1, 1);
    char *out = copy;
    for (const char *at = text; *at;) {
        if (text_after(at, "://")) {
            out = stpcpy(out, "://");
            at += strlen("://") + login_length(text, at);
        } else {
            *out++ = *at++;
        }
    }
    return copy;
}

bool text_looks_random(const char *text)
{
    for (const char *at = text; *at;) {
        size_t len = strspn(at, TEXT_ALNUM "_-+");
        size_t changes = 0;
        for (size_t i = 1; i < len; i++)
            changes += !strchr(TEXT_DIGITS, at[i]) != !strchr(TEXT_DIGITS, at[i - 1]) &&
                       !strchr("_-", at[i]) && !strchr("_-", at[i - 1]);
        if (len >= RANDOM_LEN_LEAST && changes >= RANDOM_CHANGES_LEAST)
            return true;
        at += len ? len : 1;
    }
    return false;
}

/* Where the secret that starts at `body` ends. A key's first line alone, as in a script that looks for one,
 * is none. */
static const char *secret_end(const char *start, const char *body)
{
    if (!text_after(start, "PRIVATE KEY"))
        return body + strspn(body, TOKEN_CHARACTERS);
    const char *next = body + strspn(body, " \t\r\n\\");
    bool key = strspn(next, TEXT_ALNUM "+/") >= RANDOM_LEN_LEAST || text_after(next, "Proc-Type");
    return !key ? body : strstr(body, "-----END") ? strstr(body, "-----END") : body + strlen(body);
}

char *text_redacted(const char *text)
{
    AUTO_FREE char *plain = text_without_logins(text);
    char *copy = xcalloc(strlen(plain) + 1, 1);
    char *out = copy;
    for (const char *at = plain; *at;) {
        const char *body = at == plain || !strchr(TEXT_ALNUM, at[-1]) ? token_at(at) : NULL;
        const char *end = body ? secret_end(at, body) : at + 1;
        out = mempcpy(out, at, (size_t)((body ? body : end) - at));
        if (body && end > body)
            out = stpcpy(out, "XXX");
        at = end;
    }
    return copy;
}

/* Marks the lines of a key, and none of what stands around them. Returns where it stopped. */
static const char *mark_key(const char *text, const char *at, bool *marks)
{
    bool after_long = false;
    for (size_t short_words = 0; *at && !text_after(at, "-----END") && short_words < KEY_SHORT_WORDS_MAX;) {
        size_t len = strspn(at, TEXT_ALNUM "+/=");
        if (len == 0) {
            at++;
            continue;
        }
        if (len >= RANDOM_LEN_LEAST || after_long)
            memset(marks + (at - text), true, len);
        after_long = len >= RANDOM_LEN_LEAST;
        short_words = after_long ? 0 : short_words + 1;
        at += len;
    }
    return at;
}

static void mark_login(const char *text, const char *marker, bool *marks)
{
    /* On a copy, so that a long line of such markers is not searched to its end for each. */
    const char *start = marker - text >= 3 ? marker - 3 : text;
    AUTO_WIPED char *near = xstrndup(start, LOGIN_LEN_MAX);
    size_t len = login_length(near, near + (marker - start));
    if (len > 0)
        memset(marks + (marker - text) + strlen("://"), true, len - 1);
}

void text_mark_secrets(const char *text, bool *marks)
{
    const char *token_end = text;
    const char *key_end = text;
    for (const char *at = text; *at; at++) {
        if (*at == ':' && text_after(at, "://"))
            mark_login(text, at, marks);
        bool word_start = at == text || !strchr(TEXT_ALNUM, at[-1]);
        const char *body = word_start && at >= token_end ? token_at(at) : NULL;
        if (body && !text_after(at, "PRIVATE KEY")) {
            token_end = secret_end(at, body);
            memset(marks + (body - text), true, (size_t)(token_end - body));
        } else if (body && at >= key_end) {
            key_end = mark_key(text, body, marks);
        }
    }
}
