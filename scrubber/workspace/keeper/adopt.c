/*
 * Git folders that are made in the workspace during a run: by `git init`, by a clone, or by hand. They stay
 * usable, and lose whatever would make the host's git run a program or look elsewhere.
 */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/plan/written.h"
#include "scrubber/workspace/keeper/admit.h"
#include "scrubber/workspace/keeper/state.h"
#include "scrubber/workspace/names.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define REDIRECTS "it would lead git elsewhere"

static bool is_git_part(const char *name)
{
    static const char *const parts[] = {
        "objects",      "refs",         "reftable",  "lfs", "logs", "hooks", "info",
        "rebase-merge", "rebase-apply", "sequencer", ".",   "..",   NULL};
    return text_in(name, parts);
}

bool is_plain_git_dir_name(const char *name)
{
    return name[0] && !path_has_part(name, is_git_part) && !text_has_control(name, strlen(name));
}

static bool is_git_dir(const char *path)
{
    AUTO_CLOSE int folder = open_no_links(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
    return folder >= 0 && (text_equal(path_name(path), ".git") || looks_like_git_dir(folder));
}

/* As written, with no link resolved: only leading ".." parts are understood. */
static char *pointer_target(const char *checkout, const char *text)
{
    AUTO_FREE char *base = xstrdup(checkout);
    for (; text_after(text, "../"); text += strlen("../"))
        if (strrchr(base, '/'))
            *strrchr(base, '/') = '\0';
    return path_absolute(text[0] == '~' ? "." : text, base);
}

/* That of a submodule or a worktree: in a git folder above it, or in one that only the keeper writes. */
static bool pointer_is_sound(const struct keeper *keeper, const char *checkout, const char *target)
{
    const char *cover = paths_holding(keeper->survey->covers, target);
    const char *dot_git = strstr(target, "/.git/");
    AUTO_FREE char *above = dot_git ? xstrndup(target, (size_t)(dot_git - target)) : NULL;
    if (!cover && (!above || !path_below(checkout, above) || !paths_holding(keeper->survey->roots, above)))
        return false;
    const char *rest = cover ? path_below(target, cover) : dot_git + strlen("/.git/");
    return (text_after(rest, "modules/") || text_after(rest, "worktrees/")) && is_plain_git_dir_name(rest);
}

static void inspect_pointer(struct keeper *keeper, const struct walk_entry *entry)
{
    AUTO_BUF struct buf text = BUF(PATH_MAX);
    AUTO_FREE char *checkout = path_parent(entry->path);
    bool read = read_file_no_links(entry->folder, entry->name, &text) == 0;
    if (text_ends_with(buf_text(&text), "\n"))
        buf_truncate(&text, text.len - 1);
    const char *named = text_after(buf_text(&text), "gitdir: ");
    AUTO_FREE char *target = named ? pointer_target(checkout, named) : NULL;
    if (read && (text.len == 0 || (target && pointer_is_sound(keeper, checkout, target))))
        patrol_suspect(keeper, entry->path);
    else
        quarantine_move(keeper, entry, REDIRECTS);
}

static void inspect_commondir(struct keeper *keeper, const struct walk_entry *entry, const char *git_dir)
{
    AUTO_BUF struct buf text = BUF(PATH_MAX);
    AUTO_FREE char *worktrees = path_parent(git_dir);
    AUTO_FREE char *common = path_parent(worktrees);
    if (read_file_no_links(entry->folder, entry->name, &text) == 0 &&
        (text.len == 0 || text_equal(text.data, "../..\n")) &&
        text_equal(path_name(worktrees), "worktrees") && is_git_dir(common))
        patrol_suspect(keeper, entry->path);
    else
        quarantine_move(keeper, entry, REDIRECTS);
}

static void inspect_config(struct keeper *keeper, const struct walk_entry *entry, const char *git_dir)
{
    struct error ignored;
    json_auto_t *config = git_config_read(entry->folder, entry->name, &ignored);
    json_auto_t *admitted = admit_config(keeper->plan, config, git_dir, NULL);
    patrol_suspect(keeper, entry->path);
    if (config && json_equal(config, admitted))
        return;
    struct stat st;
    AUTO_BUF struct buf text = BUF(GIT_CONFIG_MAX);
    bool owned = fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0;
    (void)read_file_no_links(entry->folder, entry->name, &text);
    AUTO_BUF struct buf cleaned = BUF(GIT_CONFIG_MAX);
    /* In one step: git may be at work here, and would take a missing config for an empty one. */
    if (git_config_write(admitted, &cleaned) < 0 ||
        replace_file(entry->folder, entry->name, 0644, cleaned.data, cleaned.len) < 0) {
        quarantine_move(keeper, entry, "it has settings that could run a program");
        return;
    }
    if (owned)
        (void)!fchownat(entry->folder, entry->name, st.st_uid, st.st_gid, AT_SYMLINK_NOFOLLOW);
    quarantine_keep(keeper, "disarmed", entry->path, buf_text(&text), text.len,
                    "it had settings that could run a program");
}

static void inspect_index(struct keeper *keeper, const struct walk_entry *entry)
{
    AUTO_BUF struct buf file = BUF(GIT_INDEX_MAX);
    bool sound = false;
    if (read_file_no_links(entry->folder, entry->name, &file) < 0 && errno == ENOENT)
        return;
    /* The config, which says how long a hash is, can change later. */
    for (size_t hash_len = 20; hash_len <= GIT_HASH_MAX; hash_len += 12) {
        AUTO_INDEX struct git_index index = {.hash_len = hash_len};
        if (file.full || git_index_parse(&index, file.data, file.len, entry->folder) < 0)
            continue;
        size_t good = 0;
        while (good < index.count && admit_index_entry(&index.entries[good]))
            good++;
        sound = good == index.count;
        if (!sound)
            break;
    }
    if (!sound)
        quarantine_move(keeper, entry, "it names paths that git must not visit");
}

static void inspect_part(struct keeper *keeper, const struct walk_entry *entry, const char *git_dir)
{
    static const char *const redirects[] = {"objects/info/alternates",
                                            "objects/info/http-alternates",
                                            "config.worktree",
                                            "remotes/*",
                                            "branches/*",
                                            NULL};
    const char *part = path_below(entry->path, git_dir);
    bool todo = text_after(part, "rebase-") || text_after(part, "sequencer/");
    /* `git init` tries out a link with such a name. */
    if (entry->type == DT_DIR || (part[0] == 't' && strlen(part) == strlen("tXXXXXX")))
        return;
    if (!text_after(part, "objects/") && !text_after(part, "lfs/"))
        patrol_sever(keeper, entry);
    if (entry->type == DT_LNK || text_matches_any(part, redirects))
        quarantine_move(keeper, entry, REDIRECTS);
    else if (text_after(part, "hooks/") && !text_ends_with(part, ".sample"))
        quarantine_move(keeper, entry, "git would run it outside");
    else if (text_equal(part, "commondir"))
        inspect_commondir(keeper, entry, git_dir);
    else if (text_equal(part, "config"))
        inspect_config(keeper, entry, git_dir);
    else if (text_equal(part, "index"))
        inspect_index(keeper, entry);
    else if (todo && keeper->last_pass && !admit_state_file(entry->folder, entry->name, part))
        quarantine_move(keeper, entry, "git would run what it names when the rebase goes on");
}

static char *adopted_holding(struct keeper *keeper, const char *path)
{
    AUTO_FREE char *at = json_object_size(keeper->adopted) > 0 ? xstrdup(path) : NULL;
    for (char *end = NULL; at && (end = strrchr(at, '/'));) {
        *end = '\0';
        if (json_object_get(keeper->adopted, at) && is_git_dir(at))
            return TAKE(at);
        json_object_del(keeper->adopted, at);
    }
    return NULL;
}

static bool revisit(void *keeper, const struct walk_entry *entry)
{
    patrol_path(keeper, entry->path);
    return false;
}

static void adopt(struct keeper *keeper, const char *folder)
{
    json_object_set_new_nocheck(keeper->adopted, folder, json_true());
    /* So that its origin is not pinned unasked, even once it has been moved out of the workspace. */
    struct error ignored;
    (void)written_add(folder, &ignored);
}

/* Any of these names can be the last that a folder needs to become a repository. */
static void adopt_if_complete(struct keeper *keeper, const struct walk_entry *entry)
{
    static const char *const signs[] = {"HEAD", "objects", "refs", "commondir", NULL};
    if (!text_in(entry->name, signs) || !looks_like_git_dir(entry->folder))
        return;
    AUTO_FREE char *folder = path_parent(entry->path);
    if (json_object_get(keeper->adopted, folder) ||
        text_equal(json_text_at(keeper->survey->known, folder), identity_at(entry->folder, ".").text))
        return;
    adopt(keeper, folder);
    (void)walk_below(&(struct walker){.visit = revisit, .data = keeper}, folder);
}

bool adopt_holds(struct keeper *keeper, const char *path)
{
    AUTO_FREE char *git_dir = adopted_holding(keeper, path);
    return git_dir != NULL;
}

void adopt_inspect(struct keeper *keeper, const struct walk_entry *entry)
{
    if (text_equal(entry->name, ".git") && entry->type != DT_DIR) {
        patrol_sever(keeper, entry);
        inspect_pointer(keeper, entry);
    } else if (text_equal(entry->name, ".git")) {
        report(keeper, "watched", entry->path,
               "it is a new repository, and keeps no hooks and only plain settings");
        adopt(keeper, entry->path);
    }
    adopt_if_complete(keeper, entry);
    /* The outer ones too, or a repository built in hooks/ would shield the hooks. */
    AUTO_FREE char *git_dir = adopted_holding(keeper, entry->path);
    while (git_dir) {
        inspect_part(keeper, entry, git_dir);
        AUTO_FREE char *inner = TAKE(git_dir);
        git_dir = adopted_holding(keeper, inner);
    }
}
