#include "scrubber/settings/clean.h"

#include "common/text.h"
#include "scrubber/plan/harmless.h"

#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 64

bool name_suggests_secret(const char *name)
{
    static const char *const harmless[] = {
        "*author",     "*author[-._]*", "*tokens",   "*token*limit*", "*always-auth",
        "*alwaysauth", "*keybinding*",  "*sort-key", "*env_key",      "*keymap*",
        "*keyword*",   "*auth*type",    "auth",      "*.auth",        NULL};
    static const char *const suspect[] = {
        "*token*", "*secret*",  "*passw*",      "*passphrase*", "*pass",    "*pwd",  "*auth*",
        "*key",    "*key[-_]*", "*credential*", "*cookie*",     "*bearer*", "*_pat", NULL};
    AUTO_WIPED char *lower = xstrdup(name);
    text_lower(lower);
    return text_matches_any(lower, suspect) && !text_matches_any(lower, harmless);
}

bool value_is_reference(const char *value)
{
    value += strspn(value, " \t\"'");
    value = text_after(value, "Bearer ") ? text_after(value, "Bearer ") : value;
    if (*value++ != '$')
        return false;
    bool braced = *value == '{';
    value += braced;
    value += strspn(value, braced ? TEXT_ALNUM "_:" : "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" TEXT_DIGITS);
    value += braced ? strspn(value, "?-") : 0;
    return (!braced || *value++ == '}') && value[strspn(value, " \t\r\n\"'")] == '\0';
}

/* As in "curl -u me:secret" and "mysql -psecret". */
static bool is_login_option(const char *text, const char *previous, const char *word)
{
    bool names_user = text_in(previous, (const char *const[]){"-u", "--user", "--proxy-user", NULL});
    return (names_user && strchr(word, ':') && !value_is_reference(strchr(word, ':') + 1)) ||
           (text_after(word, "-p") && word[2] && !value_is_reference(word + 2) &&
            (strstr(text, "mysql") || strstr(text, "mariadb")));
}

const char *text_passed_secret(const char *text)
{
    static const char separators[] = WORD_SEPARATORS;
    AUTO_WIPED char *copy = xstrdup(text);
    const char *previous = "";
    bool value_follows = false;
    char *rest = NULL;
    for (char *word = strtok_r(copy, separators, &rest); word; word = strtok_r(NULL, separators, &rest)) {
        char *mark = word + strcspn(word, "=:");
        if (is_login_option(text, previous, word))
            return text + (word - copy);
        if (mark == word) {
            value_follows = name_suggests_secret(previous);
            word++;
        }
        if (!word[0] || text_equal(word, "Bearer"))
            continue;
        if (value_follows && !strchr("-{*", word[0]) && !value_is_reference(word))
            return text + (word - copy);
        bool assigns = mark > word && *mark;
        if (assigns)
            *mark++ = '\0';
        bool named = (assigns || word[0] == '-') && name_suggests_secret(word);
        if (named && assigns && *mark && *mark != '*' && !value_is_reference(mark) &&
            !text_equal(mark, "Bearer"))
            return text + (mark - copy);
        value_follows = named && (!assigns || !*mark || text_equal(mark, "Bearer"));
        previous = word;
    }
    return NULL;
}

bool text_reveals_secret(const char *text)
{
    return text_holds_secret(text) || text_passed_secret(text);
}

/* Skips a string that starts at `at`. One that its line does not close is no string, but for TOML's long
 * ones. */
static const char *skip_quoted(const char *at)
{
    bool long_form = at[1] == at[0] && at[2] == at[0];
    for (const char *end = at + (long_form ? 3 : 1); *end && (long_form || *end != '\n'); end++) {
        if (*end == '\\' && *at == '"' && end[1])
            end++;
        else if (strncmp(end, at, long_form ? 3 : 1) == 0)
            return end + (long_form ? 3 : 1);
    }
    return at + 1;
}

/* Copies a value, which brackets, long strings and deeper indents can carry over lines. Returns its end. */
static const char *read_value(const char *at, size_t indent, struct buf *value)
{
    for (int depth = 0; *at;) {
        const char *next = *at == '"' || *at == '\'' ? skip_quoted(at) : at + 1;
        if ((*at == '#' || *at == ';') && strchr(" \t\n", at[-1])) {
            at += strcspn(at, "\n");
            continue;
        }
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        size_t next_indent = *at == '\n' ? strspn(next, " \t") : 0;
        size_t word = *at == '\n' ? strspn(next + next_indent, TEXT_ALNUM "_-. \t\"") : 0;
        bool sets_key = next[next_indent + word] == '=' || text_after(next + next_indent + word, ": ") ||
                        text_after(next + next_indent + word, ":\n");
        if (*at == '\n' && depth <= 0 && at[-1] != '\\' &&
            (next_indent <= indent || sets_key || next[next_indent] == '['))
            break;
        buf_add(value, at, (size_t)(next - at));
        at = next;
    }
    return at;
}

static void add_name(struct buf *name, const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++)
        if (!strchr(" \t\r\"'[]", text[i]))
            buf_add_char(name, text[i]);
}

struct cleaner {
    setting_filter *keep;
    void *data;
    bool keep_comments;
    struct buf section, header, out;
};

static const char *clean_setting(struct cleaner *cleaner, const char *line, size_t indent)
{
    size_t key_len = strcspn(line, "=\n");
    const char *colon = memmem(line, key_len, ": ", 2);
    key_len = colon ? (size_t)(colon - line) : key_len;
    if (line[key_len] != '=' && !colon)
        key_len = indent + strcspn(line + indent, " \t\n");

    AUTO_BUF struct buf name = BUF(SETTINGS_MAX);
    AUTO_BUF struct buf value = BUF(SETTINGS_MAX);
    buf_printf(&name, "%s%s", buf_text(&cleaner->section), cleaner->section.len ? "." : "");
    add_name(&name, line, key_len);
    size_t head = key_len + (line[key_len] && line[key_len] != '\n');
    const char *end = read_value(line + head, indent, &value);
    AUTO_FREE char *plain = text_without_logins(buf_text(&value));
    /* The name has lost its blanks, and a token is known only as a word of its own. */
    AUTO_FREE char *written = xasprintf("%s%.*s%s\n", buf_text(&cleaner->header), (int)head, line, plain);
    if (cleaner->keep(buf_text(&name), plain, cleaner->data) && !text_reveals_secret(plain) &&
        !text_holds_secret(buf_text(&name)) && !text_holds_secret(written)) {
        buf_add_text(&cleaner->out, written);
        buf_truncate(&cleaner->header, 0);
    }
    return end;
}

static char *clean_text(const char *text, struct cleaner cleaner)
{
    cleaner.section = cleaner.header = cleaner.out = BUF(2 * SETTINGS_MAX);
    text += text_after(text, "\xef\xbb\xbf") ? 3 : 0;
    while (*text) {
        size_t indent = strspn(text, " \t\r");
        AUTO_FREE char *line = xstrndup(text, strcspn(text, "\n"));
        const char *end = text + strlen(line);
        if (line[indent] == '[') {
            const char *close = strrchr(line, ']');
            int len = close ? (int)(close + 1 - line) : 0;
            buf_truncate(&cleaner.section, 0);
            buf_truncate(&cleaner.header, 0);
            add_name(&cleaner.section, line, (size_t)len);
            buf_printf(&cleaner.header, "%.*s\n", len, line);
        } else if (!strchr("#;", line[indent])) {
            end = clean_setting(&cleaner, text, indent);
        } else if (cleaner.keep_comments && !text_reveals_secret(line)) {
            buf_printf(&cleaner.out, "%s\n", line);
        }
        text = end + (*end == '\n');
    }
    char *result = xstrdup(buf_text(&cleaner.out));
    buf_clear(&cleaner.section);
    buf_clear(&cleaner.header);
    buf_clear(&cleaner.out);
    return result;
}

char *clean_lines(const char *text, setting_filter *keep, void *data)
{
    return clean_text(text, (struct cleaner){.keep = keep, .data = data});
}

static bool is_listed(const char *name, UNUSED const char *value, void *patterns)
{
    return text_matches_any(name, patterns);
}

char *clean_lines_keeping(const char *text, const char *const *patterns)
{
    return clean_lines(text, is_listed, (void *)patterns);
}

static bool is_unsuspected(const char *name, const char *value, UNUSED void *data)
{
    return !name_suggests_secret(name) || value_is_reference(value);
}

char *clean_ini(const char *text)
{
    return clean_text(text, (struct cleaner){.keep = is_unsuspected, .keep_comments = true});
}

static json_t *clean_string(const json_t *value)
{
    AUTO_FREE char *plain = text_without_logins(json_string_value(value));
    return text_reveals_secret(plain) ? NULL : json_bytes(plain);
}

/* The depth is bounded. NOLINTBEGIN(misc-no-recursion) */
static json_t *clean_value(const json_t *value, const char *name, int depth);

static json_t *clean_object(const json_t *object, const char *name, int depth)
{
    static const char *const variable_maps[] = {"env",     "environment", "*Env", "*.env.*",
                                                "headers", "*Headers",    NULL};
    /* Under "github-oauth" and the like, each login is named after its host. */
    bool variables = text_matches_any(name, variable_maps) || name_suggests_secret(name);
    json_t *copy = json_object();
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach ((json_t *)object, key, member) {
        const char *text = json_string_value(member);
        bool suspect = variables ? !(text && variable_is_harmless(key, text))
                                 : text && text[0] && name_suggests_secret(key);
        json_t *cleaned = (suspect && !(text && value_is_reference(text))) || text_holds_secret(key)
                              ? NULL
                              : clean_value(member, key, depth + 1);
        if (cleaned)
            json_object_set_new(copy, key, cleaned);
    }
    return copy;
}

static json_t *clean_array(const json_t *array, const char *name, int depth)
{
    json_t *copy = json_array();
    const char *previous = "";
    JSON_EACH (item, (json_t *)array) {
        const char *text = json_string_value(item);
        AUTO_FREE char *pair = xasprintf("%s %s", previous[0] == '-' ? previous : "", text ? text : "");
        json_t *cleaned = text_passed_secret(pair) ? NULL : clean_value(item, name, depth + 1);
        if (cleaned)
            json_array_append_new(copy, cleaned);
        previous = text && !strchr(text, '=') ? text : "";
    }
    return copy;
}

static json_t *clean_value(const json_t *value, const char *name, int depth)
{
    if (depth > DEPTH_MAX)
        return NULL;
    if (json_is_object(value))
        return clean_object(value, name, depth);
    if (json_is_array(value))
        return clean_array(value, name, depth);
    return json_is_string(value) ? clean_string(value) : json_deep_copy(value);
}
/* NOLINTEND(misc-no-recursion) */

json_t *clean_json(const json_t *value)
{
    return clean_value(value, "", 0);
}

json_t *settings_parse_json(const char *text)
{
    AUTO_BUF struct buf strict = BUF(strlen(text));
    size_t comma = 0; /* Just after a comma that nothing has followed yet. */
    for (text += text_after(text, "\xef\xbb\xbf") ? 3 : 0; *text;) {
        if (text_after(text, "//")) {
            text += strcspn(text, "\n");
        } else if (text_after(text, "/*")) {
            text = strstr(text + 2, "*/") ? strstr(text + 2, "*/") + 2 : "";
        } else {
            const char *next = *text == '"' ? skip_quoted(text) : text + 1;
            if (comma > 0 && strchr("]}", *text))
                strict.data[comma - 1] = ' ';
            buf_add(&strict, text, (size_t)(next - text));
            comma = *text == ',' ? strict.len : strchr(" \t\r\n", *text) ? comma : 0;
            text = next;
        }
    }
    return json_loadb(buf_text(&strict), strict.len, JSON_DECODE_ANY, NULL);
}
