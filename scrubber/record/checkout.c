#include "scrubber/record/checkout.h"

#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/layout.h"
#include "scrubber/workspace/keeper/admit.h"
#include "scrubber/workspace/names.h"

#include <arpa/inet.h>
#include <string.h>

#define COMMITS_MAX 500
#define NS_PER_S INT64_C(1000000000)

/* The numbers of an entry's `stat`. */
enum stored {
    CHANGED_S,
    CHANGED_NS,
    WRITTEN_S,
    WRITTEN_NS,
    SIZE = 9,
};

static struct checkout *load(const struct keeper *keeper, const char *top)
{
    struct error ignored;
    struct checkout *checkout = xcalloc(1, sizeof(*checkout));
    checkout->top = xstrdup(top);
    (void)git_locate(top, &checkout->git_dir, &checkout->common_dir, &ignored);
    const struct mirror *mirror = mirror_at(keeper, checkout->git_dir);
    if (mirror && mirror_parse_index(mirror, &checkout->first, mirror->first_index) < 0)
        git_index_clear(&checkout->first);
    checkout->indexed = mirror ? json_number_at(mirror->first_index, "mtime") / NS_PER_S : 0;
    return checkout;
}

struct checkout *checkout_of(struct checkouts *known, const struct keeper *keeper, const char *folder)
{
    /* The innermost top that had a .git at launch: one that appeared since says nothing of that time. */
    AUTO_FREE char *top = xstrdup(folder);
    for (char *end = top + strlen(top); end; end = strrchr(top, '/')) {
        *end = '\0';
        AUTO_FREE char *dot_git = path_join(top, ".git");
        if (!json_object_get(keeper->survey->known, dot_git) &&
            !text_equal(top, keeper->plan->workspace.root))
            continue;
        struct checkout *checkout = NULL;
        SLIST_FOREACH(checkout, known, link)
        if (text_equal(checkout->top, top))
            return checkout;
        checkout = load(keeper, top);
        SLIST_INSERT_HEAD(known, checkout, link);
        return checkout;
    }
    return NULL;
}

static bool is_file(const struct index_entry *entry)
{
    return entry->stage == 0 && entry->extended == 0 &&
           (S_ISREG(index_entry_mode(entry)) || S_ISLNK(index_entry_mode(entry)));
}

const struct index_entry *checkout_entry(const struct checkout *checkout, const char *path)
{
    const char *relative = checkout ? path_below(path, checkout->top) : NULL;
    const struct index_entry *entry = relative ? git_index_seek(&checkout->first, relative) : NULL;
    return entry && text_equal(entry->path, relative) && is_file(entry) ? entry : NULL;
}

static bool stores(const struct index_entry *entry, enum stored which, int64_t value)
{
    uint32_t stored = 0;
    memcpy(&stored, entry->stat + which * sizeof(stored), sizeof(stored));
    return ntohl(stored) == (uint32_t)value;
}

static bool stores_change_time(const struct index_entry *entry, const struct stat *st)
{
    return stores(entry, CHANGED_S, st->st_ctim.tv_sec) && stores(entry, CHANGED_NS, st->st_ctim.tv_nsec);
}

bool checkout_vouches(const struct checkout *checkout, const struct index_entry *entry, const struct stat *st)
{
    /* A file as young as the index may have been written again within one tick of the clock. */
    return st->st_ctim.tv_sec < checkout->indexed && stores_change_time(entry, st) &&
           stores(entry, SIZE, st->st_size) && stores(entry, WRITTEN_S, st->st_mtim.tv_sec) &&
           stores(entry, WRITTEN_NS, st->st_mtim.tv_nsec);
}

bool checkout_sees_cut(const struct index_entry *entry, const struct stat *st)
{
    return stores_change_time(entry, st) && !stores(entry, SIZE, st->st_size);
}

const struct git_index *checkout_latest(struct checkout *checkout, const struct keeper *keeper)
{
    const struct mirror *mirror = checkout->has_latest ? NULL : mirror_at(keeper, checkout->git_dir);
    const json_t *version = mirror ? json_object_get(mirror->seen[OUTER], "index") : NULL;
    if (version && version != mirror->first_index &&
        mirror_parse_index(mirror, &checkout->latest, version) < 0)
        git_index_clear(&checkout->latest);
    checkout->has_latest = true;
    return &checkout->latest;
}

static bool leads_astray(const char *name)
{
    return text_in(name, (const char *const[]){".", "..", ".git", NULL});
}

void checkout_each_below(const struct checkout *checkout, const struct git_index *index, const char *folder,
                         tracked_visitor *visit, void *data)
{
    const char *relative = path_below(folder, checkout->top);
    AUTO_FREE char *prefix = xasprintf("%s%s", relative, relative[0] ? "/" : "");
    const struct index_entry *entry = git_index_seek(index, prefix);
    for (; entry && entry < index->entries + index->count && text_after(entry->path, prefix); entry++) {
        /* A sandbox can write any path into an index. */
        if (!is_file(entry) || entry->path[0] == '/' || strstr(entry->path, "//") ||
            path_has_part(entry->path, leads_astray))
            continue;
        AUTO_FREE char *path = path_join(checkout->top, entry->path);
        visit(data, path);
    }
}

json_t *checkout_reflog(const struct keeper *keeper)
{
    const struct mirror *mirror = mirror_at(keeper, keeper->plan->workspace.git_dir);
    return mirror ? json_incref(json_object_get(json_object_get(mirror->seen[OUTER], "logs/HEAD"), "bytes"))
                  : NULL;
}

json_t *checkout_commits_since(const struct keeper *keeper, const json_t *reflog)
{
    static const char *const makers[] = {"commit*",
                                         "merge *: Merge made*",
                                         "cherry-pick*",
                                         "revert*",
                                         "am:*",
                                         "rebase* (pick)*",
                                         "rebase* (squash)*",
                                         "rebase* (fixup)*",
                                         "rebase* (reword)*",
                                         "rebase* (continue)*",
                                         NULL};
    json_auto_t *now = checkout_reflog(keeper);
    json_t *commits = json_array();
    const char *line = text_after(bytes_of(now), bytes_of(reflog));
    for (const char *end = NULL; line && (end = strchr(line, '\n')); line = end + 1) {
        AUTO_FREE char *text = xstrndup(line, (size_t)(end - line));
        size_t len = object_name_length(text);
        if (len == 0 || !text[len] || object_name_length(text + len + 1) != len || !strchr(text, '\t') ||
            !text_matches_any(strchr(text, '\t') + 1, makers) || json_array_size(commits) == COMMITS_MAX)
            continue;
        json_array_append_new(commits, json_stringn(text + len + 1, len));
    }
    return commits;
}
