#include "common/policy/template.h"

#include "common/text.h"

#include <string.h>

#define FILLED_MAX (64 * KIB)
#define FACT_CHARACTERS TEXT_ALNUM "-_.@+"
#define PLACEHOLDERS "${repo}, ${owner}, ${name}, ${user} and ${run}"

enum placeholder {
    REPO,
    OWNER,
    NAME,
    USER,
    RUN,
    NO_PLACEHOLDER,
};

static const char *const spellings[] = {"${repo}", "${owner}", "${name}", "${user}", "${run}"};

static enum placeholder placeholder_at(const char *text)
{
    enum placeholder which = REPO;
    while (which < NO_PLACEHOLDER && !text_after(text, spellings[which]))
        which++;
    return which;
}

/* AWS's variables have a colon, or stand for one special character. */
static bool is_misspelt(const char *text)
{
    const char *name = text_after(text, "${");
    return name && !(name[0] && strchr("*?$", name[0])) && name[strcspn(name, ":}")] != ':';
}

bool template_is_valid(const char *text, const char *characters)
{
    for (const char *at = text; *at;) {
        enum placeholder which = placeholder_at(at);
        if (which == NO_PLACEHOLDER && (is_misspelt(at) || (characters && !strchr(characters, *at))))
            return false;
        at += which == NO_PLACEHOLDER ? 1 : strlen(spellings[which]);
    }
    return text[0] || !characters;
}

static char *fact(enum placeholder which, const struct template_facts *facts)
{
    const char *slash = strrchr(facts->repo, '/');
    if (which == OWNER)
        return xstrndup(facts->repo, slash ? (size_t)(slash - facts->repo) : 0);
    if (which == NAME)
        return xstrdup(slash ? slash + 1 : "");
    return xstrdup(which == REPO ? facts->repo : which == USER ? facts->user : facts->run);
}

static json_t *fill_text(const char *text, const struct template_facts *facts, struct error *error)
{
    AUTO_BUF struct buf filled = BUF(FILLED_MAX);
    while (*text) {
        enum placeholder which = placeholder_at(text);
        if (which == NO_PLACEHOLDER) {
            buf_add_char(&filled, *text++);
            continue;
        }
        AUTO_FREE char *value = fact(which, facts);
        if (!text_made_of(value, which == USER ? FACT_CHARACTERS : FACT_CHARACTERS "/")) {
            error_set(error, "cannot fill in %s: %s", spellings[which],
                      which == USER ? "the user's name has characters that a policy could read as a pattern; "
                                      "write the name out in the policy"
                                    : "this run has no repository; start it in a checkout, or with --repo");
            return NULL;
        }
        buf_add_text(&filled, value);
        text += strlen(spellings[which]);
    }
    if (filled.full)
        error_set(error, "a value of the policy is too long once it is filled in; shorten it");
    return filled.full ? NULL : json_bytes(buf_text(&filled));
}

json_t *template_fill(json_t *value, const struct template_facts *facts, struct error *error)
{
    if (json_is_string(value))
        return fill_text(json_string_value(value), facts, error);
    if (!json_is_array(value) && !json_is_object(value))
        return json_incref(value);

    json_auto_t *copy = json_is_array(value) ? json_array() : json_object();
    JSON_EACH (item, value)
        if (json_array_append_new(copy, template_fill(item, facts, error)) < 0)
            return NULL;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (value, key, member) {
        json_auto_t *name = fill_text(key, facts, error);
        if (!name ||
            json_object_set_new(copy, json_string_value(name), template_fill(member, facts, error)) < 0)
            return NULL;
    }
    return TAKE(copy);
}

char *template_show(const char *text, const char *repo)
{
    struct error ignored;
    json_auto_t *filled = fill_text(text, &(struct template_facts){repo, "USER", "RUN"}, &ignored);
    return xstrdup(filled ? json_string_value(filled) : text);
}

static json_t *to_leaf(const char *text, UNUSED const struct reader *reader)
{
    return template_is_valid(text, NULL) ? json_string(text) : NULL;
}

/* An issuer may read an empty condition as none. */
static json_t *to_template(const char *text, const struct reader *reader)
{
    return text[strspn(text, " ")] ? to_leaf(text, reader) : NULL;
}

const struct type type_template = {"one line of text, not empty; the placeholders are " PLACEHOLDERS,
                                   .convert = to_template};

static json_t *read_document(struct reader *reader, const struct node *node)
{
    static const struct type leaf = {"text, a list or a map; the placeholders are " PLACEHOLDERS,
                                     .convert = to_leaf};
    static const struct type map = {.key = &type_template, .item = &type_document};
    static const struct type list = {.item = &type_document};
    return schema_read(reader, node, node->kind == NODE_MAP ? &map : node->kind == NODE_LIST ? &list : &leaf);
}

const struct type type_document = {.read = read_document};
