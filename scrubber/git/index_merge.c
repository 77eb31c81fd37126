/* Searching and merging indexes. */
#include "common/text.h"
#include "scrubber/git/index.h"

#include <string.h>

const struct index_entry *git_index_seek(const struct git_index *index, const char *path)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(index->entries[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < index->count ? &index->entries[low] : NULL;
}

bool git_index_tracks(const struct git_index *index, const char *path)
{
    AUTO_FREE char *folder = xasprintf("%s/", path);
    const struct index_entry *at = git_index_seek(index, path);
    const struct index_entry *below = git_index_seek(index, folder);
    return (at && text_equal(at->path, path)) || (below && text_after(below->path, folder));
}

/* All the stages of one path, which are taken or left together. */
struct span {
    const struct git_index *index;
    size_t from, to;
};

static const char *next_path(const struct span *span, const char *least)
{
    const char *path = span->to < span->index->count ? span->index->entries[span->to].path : NULL;
    return !least || (path && strcmp(path, least) < 0) ? path : least;
}

static void advance(struct span *span, const char *path)
{
    span->from = span->to;
    while (text_equal(next_path(span, NULL), path))
        span->to++;
}

static bool same_content(const struct span *a, const struct span *b)
{
    if (a->to - a->from != b->to - b->from)
        return false;
    for (size_t i = 0; a->from + i < a->to; i++) {
        const struct index_entry *left = &a->index->entries[a->from + i];
        const struct index_entry *right = &b->index->entries[b->from + i];
        if (left->stage != right->stage || left->extended != right->extended ||
            left->assumed_unchanged != right->assumed_unchanged ||
            index_entry_mode(left) != index_entry_mode(right) ||
            memcmp(left->hash, right->hash, sizeof(left->hash)) != 0)
            return false;
    }
    return true;
}

bool git_index_merge(struct git_index *merged, const struct git_index *base, const struct git_index *changed,
                     const struct git_index *target)
{
    struct span before = {.index = base};
    struct span after = {.index = changed};
    struct span own = {.index = target};
    bool differs = false;
    for (const char *path = NULL; (path = next_path(&before, next_path(&after, next_path(&own, NULL))));) {
        advance(&before, path);
        advance(&after, path);
        advance(&own, path);
        const struct span *chosen =
            same_content(&before, &after) || same_content(&own, &after) ? &own : &after;
        differs = differs || chosen != &own;
        for (size_t i = chosen->from; i < chosen->to; i++)
            git_index_add(merged, &chosen->index->entries[i]);
    }
    return differs;
}
