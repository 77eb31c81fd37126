/*
 * Refs are shared, so the sandbox can move a branch that another worktree has checked out. Most git commands
 * refuse to. What the others do shows in the sandbox's private reflog, and is undone here.
 */
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/admit.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <string.h>

static bool is_checked_out_elsewhere(const struct mirror *common, const char *ref)
{
    AUTO_FREE char *head = xasprintf("ref: %s\n", ref);
    AUTO_FREE char *worktrees = path_join(common->path, "worktrees");
    bool elsewhere = false;
    for (size_t i = 0; i < common->keeper->mirror_count; i++) {
        const struct mirror *mirror = common->keeper->mirrors[i];
        AUTO_FREE char *parent = path_parent(mirror->path);
        if (mirror != common && !text_equal(parent, worktrees))
            continue;
        /* The user may have checked one branch out twice, on purpose. */
        if (mirror->role == REPO_WHOLE || mirror->role == REPO_WORKTREE) {
            if (text_equal(json_text_at(mirror->first_head, "bytes"), head))
                return false;
        } else if (text_equal(json_text_at(json_object_get(mirror->seen[OUTER], "HEAD"), "bytes"), head)) {
            elsewhere = true;
        }
    }
    return elsewhere;
}

/* Where a reflog says that its ref is now, as a ref file would hold it. */
static char *last_value(const json_t *log)
{
    const char *text = bytes_of(log);
    const char *newline = text[0] ? memrchr(text, '\n', strlen(text) - 1) : NULL;
    const char *line = newline ? newline + 1 : text;
    size_t len = object_name_length(line);
    return len && line[len] == ' ' && object_name_length(line + len + 1)
               ? xasprintf("%.*s\n", (int)len, line + len + 1)
               : NULL;
}

enum outcome branch_defend(struct change *change)
{
    struct mirror *mirror = change->mirror;
    const char *ref = text_after(change->path, "logs/");
    AUTO_FREE char *rightful = last_value(change->target);
    AUTO_FREE char *forced = last_value(change->changed);
    if (!rightful || !is_checked_out_elsewhere(mirror, ref))
        return OUTCOME_NOTHING;
    if (version_is_locked(mirror, OUTER, ref))
        return OUTCOME_LATER;
    json_auto_t *now = version_read(mirror, OUTER, ref);
    if (text_equal(forced, rightful) ||
        (change->changed ? !text_equal(json_text_at(now, "bytes"), forced) : now != NULL))
        return OUTCOME_REFUSE;
    json_auto_t *restored = json_pack("{ss si}", "bytes", rightful, "mode", S_IFREG | 0666);
    if (version_write(mirror, OUTER, ref, restored, now) < 0)
        return OUTCOME_LATER;
    AUTO_FREE char *reason = xasprintf("another worktree has it checked out; the sandbox had made it %.12s",
                                       forced ? forced : "vanish");
    report(mirror->keeper, "restored", ref, reason);
    return OUTCOME_REFUSE;
}
