#include "scrubber/git/config.h"

#include "common/io.h"
#include "common/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define END (-1)
#define SHRINK_CONFIG "remove those of old branches and remotes"

struct parser {
    const char *start, *at, *end;
    json_t *spans;
    struct buf section, subsection;
    bool has_subsection;
};

static int peek(struct parser *parser)
{
    if (parser->end - parser->at > 1 && parser->at[0] == '\r' && parser->at[1] == '\n')
        parser->at++;
    return parser->at < parser->end ? (unsigned char)*parser->at : END;
}

static int next(struct parser *parser)
{
    int c = peek(parser);
    parser->at += c != END;
    return c;
}

static bool next_is_one_of(struct parser *parser, const char *characters)
{
    return peek(parser) > 0 && strchr(characters, peek(parser));
}

static void take_run(struct parser *parser, const char *characters, struct buf *out)
{
    while (next_is_one_of(parser, characters)) {
        char c = (char)next(parser);
        if (out)
            buf_add_char(out, c);
    }
    if (out && out->data)
        text_lower(out->data);
}

static void skip_comment(struct parser *parser)
{
    while (peek(parser) != '\n' && peek(parser) != END)
        next(parser);
}

static int parse_header(struct parser *parser)
{
    buf_truncate(&parser->section, 0);
    buf_truncate(&parser->subsection, 0);
    take_run(parser, TEXT_ALNUM "-", &parser->section);
    parser->has_subsection = peek(parser) != ']';
    if (peek(parser) == '.') {
        next(parser);
        take_run(parser, TEXT_ALNUM "-.", &parser->subsection);
    } else if (next_is_one_of(parser, " \t")) {
        take_run(parser, " \t", NULL);
        if (next(parser) != '"')
            return -1;
        for (int c = next(parser); c != '"'; c = next(parser)) {
            c = c == '\\' ? next(parser) : c;
            if (c == '\n' || c <= 0 || buf_add_char(&parser->subsection, (char)c) < 0)
                return -1;
        }
    }
    return next(parser) == ']' && parser->section.len > 0 && !parser->section.full && !parser->subsection.full
               ? 0
               : -1;
}

static int parse_escape(struct parser *parser, struct buf *value)
{
    static const char written[] = "nbt\"\\";
    static const char meant[] = "\n\b\t\"\\";
    int c = next(parser);
    if (c == '\n' || c == END)
        return 0;
    return c > 0 && strchr(written, c) ? buf_add_char(value, meant[strchr(written, c) - written]) : -1;
}

static int parse_value(struct parser *parser, struct buf *value)
{
    bool quoted = false;
    size_t kept = 0; /* The length without unquoted blanks at the end. */
    while (peek(parser) != '\n' && peek(parser) != END && (quoted || !next_is_one_of(parser, "#;"))) {
        bool blank = !quoted && next_is_one_of(parser, " \t\r");
        int c = next(parser);
        if (c == '\0' || (c == '\\' && parse_escape(parser, value) < 0))
            return -1;
        if (c == '"')
            quoted = !quoted;
        else if (c != '\\' && (!blank || value->len > 0))
            buf_add_char(value, (char)c);
        kept = blank ? kept : value->len;
    }
    buf_truncate(value, kept);
    return quoted || value->full ? -1 : 0;
}

static int parse_entry(struct parser *parser, json_t *config)
{
    json_int_t from = parser->at - parser->start;
    AUTO_BUF struct buf name = BUF(KIB);
    AUTO_BUF struct buf value = BUF(GIT_CONFIG_MAX);
    take_run(parser, TEXT_ALNUM "-", &name);
    take_run(parser, " \t", NULL);
    bool has_value = peek(parser) != '\n' && peek(parser) != END;
    if (name.len == 0 || name.full || parser->section.len == 0 ||
        (has_value && (next(parser) != '=' || parse_value(parser, &value) < 0)))
        return -1;
    git_config_add(config, parser->section.data,
                   parser->has_subsection ? buf_text(&parser->subsection) : NULL, name.data,
                   has_value ? buf_text(&value) : NULL);
    if (parser->spans)
        json_array_append_new(parser->spans, json_pack("{sI sI}", "from", from, "to",
                                                       (json_int_t)(parser->at - parser->start)));
    return 0;
}

json_t *git_config_parse(const char *text, size_t len, struct error *error)
{
    return git_config_parse_spans(text, len, NULL, error);
}

json_t *git_config_parse_spans(const char *text, size_t len, json_t *spans, struct error *error)
{
    struct parser parser = {.start = text,
                            .spans = spans,
                            .at = text,
                            .end = text + len,
                            .section = BUF(KIB),
                            .subsection = BUF(4 * KIB)};
    json_auto_t *config = json_array();
    if (len >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        parser.at += 3;
    int r = 0;
    const char *statement = text;
    while (r == 0 && peek(&parser) != END && json_array_size(config) <= GIT_CONFIG_ENTRIES_MAX) {
        statement = parser.at;
        if (next_is_one_of(&parser, " \t\r\n"))
            next(&parser);
        else if (next_is_one_of(&parser, "#;"))
            skip_comment(&parser);
        else
            r = peek(&parser) == '[' && next(&parser) ? parse_header(&parser) : parse_entry(&parser, config);
    }
    buf_clear(&parser.section);
    buf_clear(&parser.subsection);
    if (json_array_size(config) > GIT_CONFIG_ENTRIES_MAX) {
        error_set(error, "it has over %d settings; " SHRINK_CONFIG, GIT_CONFIG_ENTRIES_MAX);
        errno = EFBIG;
        return NULL;
    }
    if (r == 0)
        return TAKE(config);

    size_t line = 1;
    for (const char *at = text; at < statement; at++)
        line += *at == '\n';
    error_set(error, "line %zu is not valid git config", line);
    errno = EBADMSG;
    return NULL;
}

json_t *git_config_read(int dir, const char *path, struct error *error)
{
    AUTO_BUF struct buf text = BUF(GIT_CONFIG_MAX);
    json_t *config = NULL;
    if (read_file_no_links(dir, path, &text) == 0 || errno == ENOENT)
        config = git_config_parse(buf_text(&text), text.len, error);
    else if (text.full)
        error_set(error, "it has over %zu MiB of settings; " SHRINK_CONFIG, GIT_CONFIG_MAX / MIB);
    else
        error_set(error, "%s", errno == ELOOP ? "it is a symbolic link" : strerror(errno));
    int cause = errno;
    if (!config)
        error_set(error, "cannot read %s: %s", path, error->text);
    errno = cause;
    return config;
}

static bool same_subsection(const json_t *entry, const char *subsection)
{
    const char *own = json_text_at(entry, "subsection");
    return own == subsection || text_equal(own, subsection);
}

bool git_entry_is(const json_t *entry, const char *section, const char *subsection, const char *name)
{
    return text_equal(json_text_at(entry, "section"), section) &&
           text_equal(json_text_at(entry, "name"), name) && same_subsection(entry, subsection);
}

const char *git_config_get(const json_t *config, const char *section, const char *subsection,
                           const char *name)
{
    for (size_t i = json_array_size(config); i-- > 0;)
        if (git_entry_is(json_array_get(config, i), section, subsection, name))
            return json_text_or(json_array_get(config, i), "value", "true");
    return NULL;
}

bool git_value_is_true(const char *value)
{
    return value && (strcasecmp(value, "true") == 0 || strcasecmp(value, "yes") == 0 ||
                     strcasecmp(value, "on") == 0 || strtol(value, NULL, 10) != 0);
}

void git_config_add(json_t *config, const char *section, const char *subsection, const char *name,
                    const char *value)
{
    json_array_append_new(config, json_pack("{so so* so so*}", "section", json_bytes(section), "subsection",
                                            json_bytes(subsection), "name", json_bytes(name), "value",
                                            json_bytes(value)));
}

static void add_escaped(struct buf *text, const char *value)
{
    for (; *value; value++) {
        if (strchr("\n\"\\", *value))
            buf_add_char(text, '\\');
        buf_add_char(text, (char)(*value == '\n' ? 'n' : *value));
    }
}

static void write_header(const json_t *entry, struct buf *text)
{
    buf_printf(text, "[%s", json_text_at(entry, "section"));
    if (json_text_at(entry, "subsection")) {
        buf_add_text(text, " \"");
        add_escaped(text, json_text_at(entry, "subsection"));
        buf_add_char(text, '"');
    }
    buf_add_text(text, "]\n");
}

int git_config_write(const json_t *config, struct buf *text)
{
    const json_t *previous = NULL;
    for (size_t i = 0; i < json_array_size(config); i++) {
        const json_t *entry = json_array_get(config, i);
        if (!text_equal(json_text_at(entry, "section"), json_text_at(previous, "section")) ||
            !same_subsection(entry, json_text_at(previous, "subsection")))
            write_header(entry, text);
        previous = entry;

        const char *value = json_text_at(entry, "value");
        buf_printf(text, "\t%s", json_text_at(entry, "name"));
        if (value) {
            const char *quote = strpbrk(value, " \t\r#;") ? "\"" : "";
            buf_printf(text, " = %s", quote);
            add_escaped(text, value);
            buf_add_text(text, quote);
        }
        buf_add_char(text, '\n');
    }
    return text->full ? -1 : 0;
}
