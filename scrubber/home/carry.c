/* Copies of an agent's instructions and skills. A mount would also show whatever lies among them, or comes
 * later. */
#include "common/io.h"
#include "common/path.h"
#include "common/secret_shape.h"
#include "common/text.h"
#include "scrubber/home/home.h"
#include "scrubber/plan/written.h"
#include "scrubber/settings/clean.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHY "the agent's instructions, copied"
#define FILE_MAX (2 * MIB)
#define TOTAL_MAX (32 * MIB)
#define ENTRIES_MAX 4000

static const char *const left_behind[] = {
    ".*",        "node_modules", "__pycache__", "venv",         "*.env",  "*.pem",
    "*.key",     "*.p12",        "id_*",        "credentials*", "secret", "secrets",
    "secrets.*", "token",        "token.*",     "auth.json",    NULL};

struct copying {
    struct plan *plan;
    const char *top;
    json_t *queue; /* Of [host's path, path inside, depth]. */
    size_t bytes;
};

/* Only the secret itself goes: a hook that lost a line might let through what it was there to stop. */
static void add_without_secrets(struct plan *plan, const char *path, const struct buf *content,
                                struct buf *out)
{
    const char *text = buf_text(content);
    json_auto_t *settings = text_ends_with(path, ".json") ? settings_parse_json(text) : NULL;
    json_auto_t *cleaned = settings ? clean_json(settings) : NULL;
    AUTO_FREE char *safe = strlen(text) < content->len                  ? NULL
                           : settings && !json_equal(settings, cleaned) ? json_dumps(cleaned, JSON_INDENT(2))
                                                                        : text_redacted(text);
    buf_add(out, safe ? safe : text, safe ? strlen(safe) : content->len);
    if (safe && !text_equal(safe, text))
        plan_notice(plan, "took what looks like a secret out of the copy of %s", path);
}

/*
 * A stranger's skill might link to anything. So a link counts if it stays within its skill, if it is a skill
 * or a page that the user linked in, or if it mirrors the folder's own layout, as those of dotfile managers
 * do.
 */
static bool may_follow(const struct copying *copying, const char *path, json_int_t depth)
{
    AUTO_FREE char *real = path_real(path);
    if (!real || reached_through_written(path, copying->plan->writable))
        return false;
    const char *relative = path_below(path, copying->top);
    AUTO_FREE char *mirrored = xasprintf("%s/%s", path_name(copying->top), relative);
    AUTO_FREE char *skill = xasprintf("%s/%.*s", copying->top, (int)strcspn(relative, "/"), relative);
    AUTO_FREE char *bound = path_real(depth > 1 ? skill : copying->top);
    AUTO_FREE char *manifest = path_join(real, "SKILL.md");
    return depth == 0 || (bound && path_below(real, bound)) || text_ends_with(real, mirrored) ||
           path_below(real, "/nix/store") ||
           (depth == 1 && (text_ends_with(real, ".md") || access(manifest, F_OK) == 0));
}

static void queue_entries(struct copying *copying, const char *path, const char *target, json_int_t depth)
{
    AUTO_LISTING DIR *listing = opendir(path);
    for (const struct dirent *entry = NULL;
         json_array_size(copying->queue) <= ENTRIES_MAX && (entry = next_entry(listing));) {
        AUTO_FREE char *from = path_join(path, entry->d_name);
        AUTO_FREE char *to = path_join(target, entry->d_name);
        if (!text_matches_any(entry->d_name, left_behind))
            json_array_append_new(copying->queue,
                                  json_pack("[ooI]", json_bytes(from), json_bytes(to), depth + 1));
    }
}

static void copy_one(struct copying *copying, const char *path, const char *target, json_int_t depth)
{
    struct mounts *mounts = &copying->plan->mounts;
    struct stat st;
    if (lstat(path, &st) < 0 || ((depth == 0 || S_ISLNK(st.st_mode)) && !may_follow(copying, path, depth)) ||
        stat(path, &st) < 0)
        return;
    if (S_ISDIR(st.st_mode)) {
        if (depth == 0)
            mounts_add(mounts, MOUNT_TMPFS, target, NULL, MOUNT_WRITABLE, WHY);
        queue_entries(copying, path, target, depth);
        return;
    }
    AUTO_BUF struct buf content = BUF(FILE_MAX);
    if (read_file(AT_FDCWD, path, &content) < 0)
        return;
    struct mount *file = mounts_add(mounts, MOUNT_FILE, target, NULL, MOUNT_WRITABLE, WHY);
    file->mode = st.st_mode & S_IXUSR ? 0755 : 0644;
    add_without_secrets(copying->plan, path, &content, &file->content);
    copying->bytes += content.len;
}

void home_carry(struct plan *plan, const char *host_path, const char *in_home)
{
    AUTO_FREE char *target = path_join(plan->user.home, in_home);
    if (mounts_show(&plan->mounts, target))
        return;
    json_auto_t *queue = json_pack("[[ooi]]", json_bytes(host_path), json_bytes(target), 0);
    struct copying copying = {.plan = plan, .top = host_path, .queue = queue};
    JSON_EACH (item, queue)
        if (copying.bytes <= TOTAL_MAX)
            copy_one(&copying, json_string_value(json_array_get(item, 0)),
                     json_string_value(json_array_get(item, 1)), json_integer_value(json_array_get(item, 2)));
    if (copying.bytes > TOTAL_MAX || json_array_size(queue) > ENTRIES_MAX)
        plan_notice(plan, "only part of %s was carried in (%d files, %zu MiB); to show it all, add --read %s",
                    host_path, ENTRIES_MAX, TOTAL_MAX / MIB, host_path);
}
