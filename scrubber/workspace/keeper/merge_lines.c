/* Merging git's files of one record a line: reflogs, packed refs, and lists. */
#include "common/secret_shape.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/admit.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <stdlib.h>
#include <string.h>

#define PACKED_HEADER "# pack-refs with: sorted \n"

/* Runs over the lines that have their end: a writer may be in the middle of the last. */
#define LINES_EACH(line, end, content)                                                                       \
    for (const char *(line) = bytes_of(content), *(end) = NULL; ((end) = strchr(line, '\n'));                \
         (line) = (end) + 1)

/* A reflog's message, which follows a tab, differs from side to side. */
static int64_t count_line(json_t *counts, const char *line, int64_t more)
{
    AUTO_FREE char *key = xstrndup(line, strcspn(line, "\t\n"));
    int64_t count = json_number_at(counts, key) + more;
    if (more)
        json_object_set_new_nocheck(counts, key, json_integer(count));
    return count;
}

static json_t *count_lines(const json_t *content)
{
    json_t *counts = json_object();
    LINES_EACH (line, end, content)
        count_line(counts, line, 1);
    return counts;
}

static void add_line(struct change *change, const char *line, const char *end)
{
    AUTO_FREE char *text = xstrndup(line, (size_t)(end + 1 - line));
    AUTO_FREE char *shown = change->to == INNER ? text_without_logins(text) : NULL;
    if (shown || object_name_length(text))
        buf_add_text(&change->result, shown ? shown : text);
}

enum outcome merge_lines(struct change *change)
{
    if (change->to == INNER && change->changed && !change->target) {
        AUTO_FREE char *shown = text_without_logins(bytes_of(change->changed));
        buf_add_text(&change->result, shown);
        if (shown[0] && !text_ends_with(shown, "\n"))
            buf_add_char(&change->result, '\n');
        return OUTCOME_REPLACE;
    }
    if (!change->changed && !change->target_changed)
        return OUTCOME_COPY;
    json_auto_t *base = count_lines(change->base);
    json_auto_t *changed = count_lines(change->changed);
    json_auto_t *target = count_lines(change->target);
    LINES_EACH (line, end, change->target)
        if (count_line(changed, line, 0) > 0 || count_line(base, line, 0) == 0)
            buf_add(&change->result, line, (size_t)(end + 1 - line));
    /* git appends to a reflog without locking it, so that is done here too wherever it will do. */
    bool appends = change->target && change->result.len == json_string_length(change->target) &&
                   text_after(change->path, "logs/");
    if (appends)
        buf_truncate(&change->result, 0);
    json_auto_t *passed = json_object();
    LINES_EACH (line, end, change->changed) {
        int64_t count = count_line(passed, line, 1);
        if (count > count_line(base, line, 0) && count > count_line(target, line, 0))
            add_line(change, line, end);
    }
    if (text_equal(buf_text(&change->result), appends ? "" : bytes_of(change->target)))
        return OUTCOME_NOTHING;
    return appends ? OUTCOME_APPEND : OUTCOME_REPLACE;
}

/*
 * The order of these lines is the order of the stashes. Dropping one rewrites the line after it, which must
 * keep its place. So the changed side gives the order, and the stashes that only the target has come last.
 */
static enum outcome merge_stashes(struct change *change)
{
    json_auto_t *base = count_lines(change->base);
    json_auto_t *changed = count_lines(change->changed);
    json_auto_t *target = count_lines(change->target);
    LINES_EACH (line, end, change->changed)
        if (count_line(target, line, 0) > 0 || count_line(base, line, 0) == 0)
            add_line(change, line, end);
    LINES_EACH (line, end, change->target)
        if (count_line(changed, line, 0) == 0 && count_line(base, line, 0) == 0)
            buf_add(&change->result, line, (size_t)(end + 1 - line));
    return text_equal(buf_text(&change->result), bytes_of(change->target)) ? OUTCOME_NOTHING
                                                                           : OUTCOME_REPLACE;
}

enum outcome merge_log(struct change *change)
{
    if (text_equal(change->path, "logs/refs/stash") && change->changed &&
        !text_after(bytes_of(change->changed), bytes_of(change->base)))
        return merge_stashes(change);
    enum outcome defence = change->to == OUTER ? branch_defend(change) : OUTCOME_NOTHING;
    if (defence != OUTCOME_NOTHING)
        return defence == OUTCOME_LATER ? defence : OUTCOME_NOTHING;
    return merge_lines(change);
}

/* Names to their lines, that of a peeled tag included. NULL if git would not read it. */
static json_t *parse_packed(const json_t *content)
{
    json_auto_t *refs = json_object();
    LINES_EACH (line, end, content) {
        size_t len = object_name_length(line);
        if (line == bytes_of(content) && line[0] == '#')
            continue;
        if (!len || line[len] != ' ')
            return NULL;
        AUTO_FREE char *name = xstrndup(line + len + 1, (size_t)(end - line) - len - 1);
        if (end[1] == '^' && object_name_length(end + 2) == len && end[2 + len] == '\n')
            end += 2 + len;
        if (!admit_ref_name(name))
            return NULL;
        json_object_set_new_nocheck(refs, name, json_stringn_nocheck(line, (size_t)(end + 1 - line)));
    }
    return TAKE(refs);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void write_packed(json_t *refs, struct buf *text)
{
    AUTO_FREE const char **names = xcalloc(json_object_size(refs), sizeof(*names));
    size_t count = 0;
    const char *name = NULL;
    json_t *lines = NULL;
    json_object_foreach (refs, name, lines)
        names[count++] = name;
    qsort(names, count, sizeof(*names), compare_names);
    buf_add_text(text, PACKED_HEADER);
    for (size_t i = 0; i < count; i++)
        buf_add_text(text, json_text_at(refs, names[i]));
}

enum outcome merge_packed_refs(struct change *change)
{
    if (change->to == INNER && !change->target_changed)
        return OUTCOME_COPY;
    json_auto_t *base = parse_packed(change->base);
    json_auto_t *changed = parse_packed(change->changed);
    json_auto_t *target = parse_packed(change->target);
    if (!change->changed || !base || !changed || !target)
        return OUTCOME_REFUSE;
    json_auto_t *merged = json_copy(target);
    const char *name = NULL;
    json_t *lines = NULL;
    json_object_foreach (base, name, lines)
        if (!json_object_get(changed, name))
            json_object_del(merged, name);
    json_object_foreach (changed, name, lines)
        if (!json_equal(lines, json_object_get(base, name)))
            json_object_set_nocheck(merged, name, lines);
    write_packed(merged, &change->result);
    return json_equal(merged, target) ? OUTCOME_NOTHING : OUTCOME_REPLACE;
}
