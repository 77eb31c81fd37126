/* Brings a file, or a folder, of a mirror up to date on both sides. */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define RESULT_MAX GIT_INDEX_MAX
#define FILES_MAX 100000
#define PATH_LEN_MAX 1024

static void set_seen(struct mirror *mirror, enum side side, const char *path, json_t *version)
{
    const json_t *before = json_object_get(json_object_get(mirror->seen[side], path), "bytes");
    AUTO_FREE char *whole = before && side == OUTER && !mirror->is_git ? path_join(mirror->path, path) : NULL;
    if (whole)
        patrol_vouch(mirror->keeper, whole, bytes_of(before), json_string_length(before));
    if (version)
        json_object_set_nocheck(mirror->seen[side], path, version);
    else
        json_object_del(mirror->seen[side], path);
}

static void hold(struct mirror *mirror, const char *path)
{
    json_object_set_new_nocheck(mirror->held, path, json_true());
}

static void fail_to_write(struct mirror *mirror, enum side to, const char *path)
{
    /* The command can spoil its own side in many ways, and harms only itself. A removed folder takes nothing.
     */
    if (to == OUTER && errno != ENOENT)
        hold(mirror, path);
    if (!mirror->keeper->running)
        keeper_fail(mirror->keeper, "cannot copy %s/%s for the sandbox: %s", mirror->path, path,
                    strerror(errno));
}

static json_t *version_from(const struct change *change, enum outcome outcome, const json_t *source,
                            const json_t *target)
{
    if (outcome == OUTCOME_COPY && !source)
        return NULL;
    json_t *bytes = (json_t *)change->changed;
    AUTO_BUF struct buf whole = BUF(RESULT_MAX);
    if (outcome == OUTCOME_APPEND) {
        buf_add(&whole, bytes_of(change->target), json_string_length(change->target));
        buf_add(&whole, change->result.data, change->result.len);
    }
    const struct buf *result = outcome == OUTCOME_APPEND ? &whole : &change->result;
    bytes =
        outcome == OUTCOME_COPY ? json_incref(bytes) : json_stringn_nocheck(buf_text(result), result->len);
    /* What goes out never brings a mode of its own. */
    int64_t mode = change->to == INNER && source ? json_number_at(source, "mode")
                   : target                      ? json_number_at(target, "mode")
                                                 : S_IFREG | 0666;
    /* The older of the two, so that no entry of a merged index is trusted more than it was. */
    int64_t mtime = json_number_at(source, "mtime");
    if (target && text_equal(change->path, "index") && json_number_at(target, "mtime") < mtime)
        mtime = json_number_at(target, "mtime");
    return json_pack("{so sI sI}", "bytes", bytes, "mode", (json_int_t)mode, "mtime", (json_int_t)mtime);
}

static bool can_carry(const json_t *version, bool links)
{
    return !version ||
           (json_object_get(version, "bytes") && (links || S_ISREG(json_number_at(version, "mode"))));
}

/* Returns false if it has to be tried again. */
static bool carry_toward(struct mirror *mirror, const char *path, const struct rule *rule, json_t *now[2],
                         enum side to)
{
    enum side from = !to;
    bool links = to == INNER && rule->directions == TOWARD(INNER) && rule->merge == merge_whole;
    struct change change = {
        .mirror = mirror,
        .path = path,
        .to = to,
        .base = json_object_get(json_object_get(mirror->seen[from], path), "bytes"),
        .changed = json_object_get(now[from], "bytes"),
        .target = json_object_get(now[to], "bytes"),
        .target_changed = !versions_equal(now[to], json_object_get(mirror->seen[to], path)),
        .result = BUF(RESULT_MAX),
    };
    if (version_is_locked(mirror, to, path))
        return false;
    /* What is too large to go out is kept at the end, so nothing comes in over it. */
    bool replaceable = to == INNER ? !json_flag_at(now[to], "oversized") : can_carry(now[to], false);
    enum outcome outcome = can_carry(now[from], links) && replaceable ? rule->merge(&change) : OUTCOME_REFUSE;
    if (outcome == OUTCOME_COPY && versions_equal(now[from], now[to]))
        outcome = OUTCOME_NOTHING;
    bool writes = outcome == OUTCOME_COPY || outcome == OUTCOME_REPLACE || outcome == OUTCOME_APPEND;
    json_auto_t *version = writes ? version_from(&change, outcome, now[from], now[to]) : NULL;
    int r = !writes                     ? 0
            : outcome == OUTCOME_APPEND ? version_append(mirror, to, path, &change.result)
                                        : version_write(mirror, to, path, version, now[to]);
    bool later = outcome == OUTCOME_LATER || (r < 0 && errno == EBUSY);
    if (r < 0 && !later)
        fail_to_write(mirror, to, path);
    buf_clear(&change.result);
    if (outcome == OUTCOME_REFUSE && to == OUTER)
        hold(mirror, path);
    if (r < 0 || later || outcome == OUTCOME_REFUSE)
        return !later;

    set_seen(mirror, from, path, now[from]);
    if (writes && (!change.target_changed || rule->directions == TOWARD(to)))
        set_seen(mirror, to, path, version);
    if (writes) {
        json_decref(now[to]);
        now[to] = TAKE(version);
    }
    return true;
}

static void carry_object(struct mirror *mirror, const char *path, const struct rule *rule)
{
    for (enum side to = OUTER; to <= INNER; to++)
        if ((rule->directions & TOWARD(to)) && object_copy(mirror, to, path) < 0 && to == OUTER &&
            errno != ENOENT)
            keeper_fail(mirror->keeper, "cannot store %s/%s: %s; make room there", mirror->path, path,
                        strerror(errno));
}

void carry_file(struct mirror *mirror, const char *path)
{
    const struct rule *rule = rule_for(mirror, path, false);
    bool again =
        mirror->keeper->last_pass && text_equal(path, "index") && json_object_get(mirror->held, path);
    json_object_del(mirror->waiting, path);
    if (rule && !rule->merge)
        carry_object(mirror, path, rule);
    if (!rule || !rule->merge)
        return;
    if (json_object_size(mirror->seen[INNER]) + json_object_size(mirror->held) > FILES_MAX) {
        keeper_fail(mirror->keeper, "%s holds more than %d files; remove some, or open it with --write",
                    mirror->path, FILES_MAX);
        return;
    }
    json_t *now[] = {version_read(mirror, OUTER, path), version_read(mirror, INNER, path)};
    for (enum side to = OUTER; to <= INNER; to++) {
        bool changed =
            !versions_equal(now[!to], json_object_get(mirror->seen[!to], path)) || (again && to == OUTER);
        if (changed && !(rule->directions & TOWARD(to)) && to == OUTER)
            hold(mirror, path);
        if (!changed || !(rule->directions & TOWARD(to)) || (to == INNER && mirror->keeper->last_pass) ||
            carry_toward(mirror, path, rule, now, to))
            continue;
        /* Nothing comes in over a change that has yet to go out. */
        json_object_set_new_nocheck(mirror->waiting, path, json_true());
        break;
    }
    json_decref(now[OUTER]);
    json_decref(now[INNER]);
}

/* Adds the names in a side's folder to `names`, each with whether it is a folder. */
static bool list_side(struct mirror *mirror, enum side side, const char *path, json_t *names)
{
    AUTO_FREE char *whole = path_join(mirror->path, path);
    AUTO_LISTING DIR *listing = open_listing(mirror->fds[side], path[0] ? path : ".");
    if (!listing)
        return false;
    if (side == OUTER || mirror->keeper->running)
        watch_folder(mirror->keeper, dirfd(listing), whole, side,
                     WATCH_USUAL | (!mirror->is_git || text_after(path, "hooks") ? IN_ATTRIB : 0));
    for (const struct dirent *entry = NULL;
         (entry = next_entry(listing)) && json_object_size(names) <= FILES_MAX;) {
        struct stat st;
        bool folder =
            entry->d_type == DT_UNKNOWN
                ? fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode)
                : entry->d_type == DT_DIR;
        if (folder || !json_object_get(names, entry->d_name))
            json_object_set_new_nocheck(names, entry->d_name, json_boolean(folder));
    }
    return true;
}

static void remove_folder(struct mirror *mirror, enum side side, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder =
        open_no_links(mirror->fds[side], parent[0] ? parent : ".", O_PATH | O_DIRECTORY, 0);
    if (unlinkat(folder, path_name(path), AT_REMOVEDIR) == 0)
        json_object_del(mirror->folders, path);
}

static void match_folder(struct mirror *mirror, const char *path, const struct rule *rule,
                         const bool present[2])
{
    enum side lacking = present[OUTER] ? INNER : OUTER;
    if (!present[OUTER] && !present[INNER]) {
        json_object_del(mirror->folders, path);
    } else if (present[lacking] || !json_object_get(mirror->folders, path)) {
        AUTO_CLOSE int made = present[lacking] || !(rule->directions & TOWARD(lacking))
                                  ? -1
                                  : side_folder(mirror, lacking, path);
        if (present[lacking] || made >= 0)
            json_object_set_new_nocheck(mirror->folders, path, json_true());
    } else if (rule->directions & TOWARD(!lacking)) {
        remove_folder(mirror, !lacking, path);
    }
}

void carry_folder(struct mirror *mirror, const char *path)
{
    const struct rule *rule = rule_for(mirror, path, true);
    if (!rule)
        return;
    if (strlen(path) >= PATH_LEN_MAX) {
        report(mirror->keeper, "skipped", mirror->path,
               "a folder in it has a path too long to copy for the sandbox or to keep; shorten that");
        return;
    }
    json_auto_t *names = json_object();
    const bool present[] = {(rule->directions & TOWARD(INNER) || mirror->keeper->running) &&
                                list_side(mirror, OUTER, path, names),
                            list_side(mirror, INNER, path, names)};
    if (mirror->is_git && text_equal(path, "info"))
        json_object_set_new(names, "exclude", json_false());
    const char *name = NULL;
    json_t *is_folder = NULL;
    json_object_foreach (names, name, is_folder) {
        AUTO_FREE char *child = path_join(path, name);
        if (json_is_true(is_folder))
            carry_folder(mirror, child);
        else
            carry_file(mirror, child);
    }
    match_folder(mirror, path, rule, present);
    /* Only now, or the filling itself would be reported. */
    AUTO_FREE char *whole = path_join(mirror->path, path);
    AUTO_CLOSE int inner = mirror->keeper->running ? -1
                                                   : open_no_links(mirror->fds[INNER], path[0] ? path : ".",
                                                                   O_PATH | O_DIRECTORY, 0);
    watch_folder(mirror->keeper, inner, whole, INNER, WATCH_USUAL);
}
