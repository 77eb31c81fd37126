#include "scrubber/git/config_merge.h"

#include "common/text.h"

#include <string.h>

char *git_entry_key(const json_t *entry)
{
    const char *subsection = json_text_at(entry, "subsection");
    return xasprintf("%s.%s%s%s", json_text_at(entry, "section"), subsection ? subsection : "",
                     subsection ? "." : "", json_text_at(entry, "name"));
}

static json_t *by_key(json_t *config)
{
    json_t *keys = json_object();
    JSON_EACH (entry, config) {
        AUTO_FREE char *key = git_entry_key(entry);
        if (!json_object_get(keys, key))
            json_object_set_new_nocheck(keys, key, json_array());
        json_array_append(json_object_get(keys, key), entry);
    }
    return keys;
}

static bool differs(const json_t *entry, const json_t *before, const json_t *after)
{
    AUTO_FREE char *key = git_entry_key(entry);
    const json_t *old = json_object_get(before, key);
    const json_t *new = json_object_get(after, key);
    return (old || new) && !json_equal(old, new);
}

/* Drops what is left of a removed entry's line, and the header above it if the section is now empty. */
static size_t tidy(struct buf *merged, const char *target, size_t len, size_t at)
{
    while (merged->len > 0 && strchr(" \t", merged->data[merged->len - 1]))
        buf_truncate(merged, merged->len - 1);
    if (merged->len == 0 || merged->data[merged->len - 1] != '\n' || (at < len && target[at] != '\n'))
        return at;
    at += at < len;
    const char *newline = memrchr(merged->data, '\n', merged->len - 1);
    const char *line = newline ? newline + 1 : merged->data;
    bool continues = newline && newline > merged->data && newline[-1] == '\\';
    if (!continues && line[0] == '[' && text_equal(strchr(line, ']'), "]\n") &&
        (at == len || target[at] == '['))
        buf_truncate(merged, (size_t)(line - merged->data));
    return at;
}

/* The text is edited in place, to keep its comments. It must then say what was meant, and nothing else. */
static bool reads_as(const struct buf *text, const json_t *entries)
{
    struct error ignored;
    json_auto_t *read = git_config_parse(buf_text(text), text->len, &ignored);
    return json_equal(read, entries);
}

int git_config_merge(json_t *base, json_t *changed, const char *target, size_t len, struct buf *merged)
{
    struct error ignored;
    json_auto_t *spans = json_array();
    json_auto_t *own = git_config_parse_spans(target, len, spans, &ignored);
    json_auto_t *before = by_key(base);
    json_auto_t *after = by_key(changed);
    if (!own)
        return -1;
    json_auto_t *meant = json_array();
    size_t at = 0;
    for (size_t i = 0; i < json_array_size(own); i++) {
        if (!differs(json_array_get(own, i), before, after)) {
            json_array_append(meant, json_array_get(own, i));
            continue;
        }
        buf_add(merged, target + at, (size_t)json_number_at(json_array_get(spans, i), "from") - at);
        at = tidy(merged, target, len, (size_t)json_number_at(json_array_get(spans, i), "to"));
    }
    buf_add(merged, target + at, len - at);

    json_auto_t *added = json_array();
    JSON_EACH (entry, changed)
        if (differs(entry, before, after))
            json_array_append(added, entry);
    /* Two, since a backslash at the very end would join the next line to its value. */
    if (json_array_size(added) > 0 && merged->len > 0 &&
        (!text_ends_with(merged->data, "\n") || text_ends_with(merged->data, "\\\n")))
        buf_add_text(merged, "\n\n");
    json_array_extend(meant, added);
    return git_config_write(added, merged) == 0 && reads_as(merged, meant) ? 0 : -1;
}
