#include "common/policy/claim_repo.h"

#include "common/repo.h"
#include "common/text.h"

#include <string.h>

#define OPENING "${claims"
#define NAME_CHARACTERS TEXT_ALNUM "-_."
/* Takes the claim's place while the rest is checked as a pattern. */
#define MARK "0claim0"

/* ".NAME" and "[NAME]" up to "}", which `*text` is moved past. */
static json_t *read_keys(const char **text)
{
    json_auto_t *keys = json_array();
    const char *at = *text;
    while (*at == '.' || *at == '[') {
        bool bracket = *at++ == '[';
        size_t len = strcspn(at, bracket ? "]" : ".[]}$");
        if (len == 0 || (bracket && at[len] != ']') || json_array_append_new(keys, json_stringn(at, len)) < 0)
            return NULL;
        at += len + bracket;
    }
    *text = at + 1;
    return *at == '}' && json_array_size(keys) > 0 ? TAKE(keys) : NULL;
}

/* Whether what comes before the claim is nothing, or a host and its slash. An owner has no dot or colon. */
static bool leaves_whole_path(const char *before)
{
    size_t len = strcspn(before, "/");
    return !before[0] || (text_equal(before + len, "/") && strpbrk(before, ".:"));
}

static json_t *to_claim_entry(const char *text, const char *opening)
{
    const char *after = opening + strlen(OPENING);
    json_auto_t *keys = read_keys(&after);
    if (!keys || strstr(text, "://") || memchr(text, '@', (size_t)(opening - text)))
        return NULL;
    AUTO_FREE char *before = xstrndup(text, (size_t)(opening - text));
    bool whole = !after[0] && leaves_whole_path(before);
    AUTO_FREE char *marked = xasprintf("%s%s%s", before, whole ? "owner/" MARK : MARK, after);
    struct repo pattern;
    char *mark = repo_pattern_parse(marked, &pattern) < 0 ? NULL : strstr(pattern.path, MARK);
    if (!mark || strstr(mark + 1, MARK) || strstr(pattern.host, MARK))
        return NULL;
    *mark = '\0';
    return json_pack("{ss ss sO ss}", "host", pattern.host, "before", whole ? "" : pattern.path, "claim",
                     keys, "after", mark + strlen(MARK));
}

static json_t *to_grant_repo(const char *text, const struct reader *reader)
{
    const char *opening = strstr(text, OPENING);
    return opening ? to_claim_entry(text, opening) : type_repo_pattern.convert(text, reader);
}

const struct type type_grant_repo = {
    "OWNER/NAME of up to 255 bytes, where * stands for any text within a part, as in \"acme/*\"; with who, "
    "one ${claims.NAME} may stand for the path or a piece of it",
    .convert = to_grant_repo};

static void expand_value(const json_t *entry, const char *value, const char *default_host, json_t *patterns)
{
    const char *host = json_text_at(entry, "host");
    const char *before = json_text_at(entry, "before");
    const char *after = json_text_at(entry, "after");
    if (!value || !text_made_of(value, before[0] || after[0] ? NAME_CHARACTERS : NAME_CHARACTERS "/"))
        return;
    AUTO_FREE char *text = xasprintf("%s/%s%s%s", host[0] ? host : default_host, before, value, after);
    text_lower(text);
    /* Parsing drops slashes and ".git", by which a value would come to name another repository. */
    struct repo pattern;
    if (repo_pattern_parse(text, &pattern) == 0 && pattern.host[0] &&
        text_equal(repo_format(&pattern).text, text))
        json_array_append_new(patterns, json_string(text));
}

void claim_repo_expand(json_t *entry, const json_t *claims, const char *default_host, json_t *patterns)
{
    if (json_is_string(entry)) {
        json_array_append(patterns, entry);
        return;
    }
    json_t *value = (json_t *)claims;
    JSON_EACH (key, json_object_get(entry, "claim"))
        value = json_object_get(value, json_string_value(key));
    expand_value(entry, json_string_value(value), default_host, patterns);
    JSON_EACH (item, value)
        expand_value(entry, json_string_value(item), default_host, patterns);
}
