/* How each kind of file changes when its other side has. */
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config_merge.h"
#include "scrubber/git/harmless.h"
#include "scrubber/git/objects.h"
#include "scrubber/workspace/keeper/admit.h"
#include "scrubber/workspace/keeper/mirror.h"
#include "scrubber/workspace/names.h"

#include <string.h>

#define KEYS_NAMED 5
#define STAGED_MAX 100000

const char *bytes_of(const json_t *content)
{
    return content ? json_string_value(content) : "";
}

enum outcome merge_whole(struct change *change)
{
    if (change->to == INNER || !change->target_changed || change->target == change->changed ||
        json_equal(change->target, change->changed))
        return OUTCOME_COPY;
    AUTO_FREE char *path = path_join(change->mirror->path, change->path);
    if (change->changed)
        quarantine_keep(change->mirror->keeper, "withheld", path, bytes_of(change->changed),
                        json_string_length(change->changed),
                        "both sides changed it at once, and the host's version stands");
    return OUTCOME_NOTHING;
}

enum outcome merge_ref(struct change *change)
{
    /* Without a sound HEAD, git would pass over this folder and look for another. */
    bool sound = change->changed ? admit_ref(bytes_of(change->changed), json_string_length(change->changed))
                                 : !text_equal(change->path, "HEAD");
    return sound || change->to == INNER ? merge_whole(change) : OUTCOME_REFUSE;
}

enum outcome merge_state(struct change *change)
{
    enum outcome outcome = merge_whole(change);
    if (outcome != OUTCOME_COPY || change->to == INNER || !change->changed ||
        admit_state(change->path, bytes_of(change->changed), json_string_length(change->changed),
                    &change->result))
        return outcome;
    AUTO_FREE char *path = path_join(change->mirror->path, change->path);
    report(change->mirror->keeper, "withheld", path, "the part of it that would run a program stays inside");
    return change->result.len > 0 || strstr(change->path, "todo") ? OUTCOME_REPLACE : OUTCOME_NOTHING;
}

/* The index's own path for each mask, so that a large index is not looked up entry by entry. */
static json_t *masked_paths(const struct mirror *mirror)
{
    json_t *paths = json_object();
    const char *path = NULL;
    json_t *git_dir = NULL;
    json_object_foreach (mirror->keeper->mask_homes, path, git_dir)
        if (text_equal(json_string_value(json_array_get(git_dir, 0)), mirror->path))
            json_object_set_new_nocheck(paths, json_string_value(json_array_get(git_dir, 1)), json_true());
    return paths;
}

static bool is_new_gitlink(const struct index_entry *entry, const struct git_index *host)
{
    const struct index_entry *there =
        index_entry_mode(entry) == GIT_MODE_LINK ? git_index_seek(host, entry->path) : entry;
    return there != entry &&
           !(there && text_equal(there->path, entry->path) && index_entry_mode(there) == GIT_MODE_LINK);
}

static bool part_runs_unasked(const char *name)
{
    return name_runs_unasked(name, name);
}

static bool index_has(const struct git_index *index, const char *path, const unsigned char *hash)
{
    const struct index_entry *entry = git_index_seek(index, path);
    return entry && text_equal(entry->path, path) && memcmp(entry->hash, hash, index->hash_len) == 0;
}

static void note_staged(struct keeper *keeper, const struct index_entry *entry, const struct git_index *host)
{
    char hex[2 * GIT_HASH_MAX + 1];
    if (json_object_size(keeper->staged) >= STAGED_MAX || !path_has_part(entry->path, part_runs_unasked) ||
        index_has(host, entry->path, entry->hash))
        return;
    text_hex(entry->hash, host->hash_len, hex);
    json_object_set_new(keeper->staged, hex, json_true());
}

int mirror_parse_index(const struct mirror *mirror, struct git_index *index, const json_t *version)
{
    const json_t *bytes = json_object_get(version, "bytes");
    index->hash_len = mirror->hash_len;
    return git_index_parse(index, bytes_of(bytes), json_string_length(bytes), mirror->fds[OUTER]);
}

bool host_has_staged(struct mirror *mirror, const char *path, const struct buf *content)
{
    const json_t *staged = mirror->keeper->staged;
    if (content->len == 0 || json_object_size(staged) >= STAGED_MAX ||
        !path_has_part(path, part_runs_unasked))
        return false;
    unsigned char hash[GIT_HASH_MAX];
    char hex[2 * GIT_HASH_MAX + 1];
    git_blob_hash(content, hash, mirror->hash_len);
    text_hex(hash, mirror->hash_len, hex);
    json_auto_t *version = version_read(mirror, OUTER, "index");
    AUTO_INDEX struct git_index now = {0};
    AUTO_INDEX struct git_index first = {0};
    /* What was there at launch may have been staged by an earlier run. */
    return !json_object_get(staged, hex) && mirror_parse_index(mirror, &now, version) == 0 &&
           index_has(&now, path, hash) && mirror_parse_index(mirror, &first, mirror->first_index) == 0 &&
           !index_has(&first, path, hash);
}

/*
 * Drops what must not go out. A new gitlink waits for the last pass: it would make the host's `git status`
 * race the keeper for whatever is planted at its path.
 */
static void sift(struct change *change, struct git_index *index, const struct git_index *host, bool is_base)
{
    struct mirror *mirror = change->mirror;
    json_auto_t *masked = masked_paths(mirror);
    size_t kept = 0;
    for (size_t i = 0; i < index->count; i++) {
        struct index_entry entry = index->entries[i];
        const struct index_entry *there = admit_index_entry(&entry) && !json_object_get(masked, entry.path)
                                              ? &entry
                                              : git_index_seek(host, entry.path);
        bool unchanged = there && text_equal(there->path, entry.path) &&
                         memcmp(there->hash, entry.hash, sizeof(entry.hash)) == 0;
        if (!is_base && !unchanged) {
            AUTO_FREE char *reason =
                xasprintf("its entry for %.200s is not safe for the host's git", entry.path);
            AUTO_FREE char *path = path_join(mirror->path, "index");
            report(mirror->keeper, "withheld", path, reason);
        }
        if (there != &entry)
            continue;
        if (!is_base)
            note_staged(mirror->keeper, &entry, host);
        /* That flag hides a changed file from `git status`. */
        entry.assumed_unchanged = false;
        if (is_new_gitlink(&entry, host) && (is_base || !mirror->keeper->last_pass))
            json_object_set_new(mirror->held, "index", json_true());
        else
            index->entries[kept++] = entry;
    }
    index->count = kept;
}

static int parse_index(const struct change *change, struct git_index *index, const json_t *content,
                       enum side side)
{
    index->hash_len = change->mirror->hash_len;
    return git_index_parse(index, bytes_of(content), json_string_length(content), change->mirror->fds[side]);
}

enum outcome merge_index(struct change *change)
{
    if (change->to == INNER && (!change->target || !change->changed))
        return OUTCOME_COPY;
    AUTO_INDEX struct git_index base = {0};
    AUTO_INDEX struct git_index changed = {0};
    AUTO_INDEX struct git_index target = {0};
    AUTO_INDEX struct git_index merged = {.hash_len = change->mirror->hash_len};
    if (!change->changed || parse_index(change, &changed, change->changed, !change->to) < 0 ||
        parse_index(change, &target, change->target, change->to) < 0)
        return OUTCOME_REFUSE;
    /* git may have removed the other half of an old split index. Then the target stands in for the base. */
    if (parse_index(change, &base, change->base, !change->to) < 0) {
        git_index_clear(&base);
        (void)parse_index(change, &base, change->target, change->to);
    }
    if (change->to == OUTER) {
        sift(change, &base, &target, true);
        sift(change, &changed, &target, false);
    }
    if (!git_index_merge(&merged, &base, &changed, &target))
        return OUTCOME_NOTHING;
    return git_index_write(&merged, &change->result) < 0 ? OUTCOME_REFUSE : OUTCOME_REPLACE;
}

static json_t *parse_config(const json_t *content)
{
    struct error ignored;
    return git_config_parse(bytes_of(content), json_string_length(content), &ignored);
}

/* git inside cannot see the other worktrees' indexes or every reflog, so it must not decide what is garbage.
 */
static json_t *shown_inside(const struct change *change, const json_t *config)
{
    static const char *const forced[][3] = {{"gc", "auto", "0"},
                                            {"gc", "packrefs", "false"},
                                            {"maintenance", "auto", "false"},
                                            {"extensions", "preciousobjects", "true"}};
    json_t *shown = git_config_cleaned(config);
    for (size_t i = 0; text_equal(change->path, "config") && i < ARRAY_SIZE(forced); i++)
        git_config_add(shown, forced[i][0], NULL, forced[i][1], forced[i][2]);
    return shown;
}

static void note_refused(struct mirror *mirror, json_t *base, json_t *changed, json_t *admitted)
{
    json_auto_t *settled = json_object();
    json_t *lists[] = {base, admitted, changed};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        JSON_EACH (entry, lists[i]) {
            AUTO_FREE char *key = git_entry_key(entry);
            AUTO_FREE char *setting = xasprintf("%s=%s", key, json_text_or(entry, "value", ""));
            /* Without the subsection, which may be a URL with a login in it. */
            AUTO_FREE char *named =
                xasprintf("%.50s.%.50s", json_text_at(entry, "section"), json_text_at(entry, "name"));
            if (lists[i] == changed && !json_object_get(settled, setting) &&
                json_array_size(mirror->refused) < KEYS_NAMED)
                json_list_add(mirror->refused, named);
            json_object_set_new_nocheck(settled, setting, json_true());
        }
    }
}

enum outcome merge_config(struct change *change)
{
    struct mirror *mirror = change->mirror;
    json_auto_t *base = parse_config(change->base);
    json_auto_t *changed = parse_config(change->changed);
    json_auto_t *host = change->to == OUTER && !mirror->imported ? parse_config(change->target) : NULL;
    if (!changed && change->to == INNER) {
        AUTO_FREE char *path = path_join(mirror->path, change->path);
        report(mirror->keeper, "skipped", path,
               "it has too many settings to copy for the sandbox, or a bad line; shorten or mend it");
    }
    if (!changed || (change->to == OUTER && (!change->changed || (!host && !mirror->imported))))
        return OUTCOME_REFUSE;
    const struct plan *plan = mirror->keeper->plan;
    json_auto_t *before = change->to == OUTER ? admit_config(plan, base, mirror->path, host)
                          : change->base      ? shown_inside(change, base)
                                              : json_array();
    json_auto_t *after =
        change->to == OUTER ? admit_config(plan, changed, mirror->path, host) : shown_inside(change, changed);
    if (change->to == OUTER)
        note_refused(mirror, base, changed, after);
    if (text_equal(change->path, "config") && (change->to == INNER || mirror->imported))
        mirror->hash_len = git_hash_len(after);
    /* The sandbox must not grow the host's config until the next run cannot read it. */
    if (git_config_merge(before, after, bytes_of(change->target), json_string_length(change->target),
                         &change->result) < 0 ||
        (change->to == OUTER && change->result.len > GIT_CONFIG_MAX))
        return OUTCOME_REFUSE;
    return text_equal(buf_text(&change->result), bytes_of(change->target)) ? OUTCOME_NOTHING
                                                                           : OUTCOME_REPLACE;
}
