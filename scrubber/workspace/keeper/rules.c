/* Which files of a git folder are carried, and which way. What is not listed stays on its own side. */
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <fnmatch.h>
#include <string.h>

#define IN TOWARD(INNER)
#define OUT TOWARD(OUTER)
#define BOTH (IN | OUT)
#define NEITHER 0

enum scope {
    OWN = 1 << 0,    /* The state of a checkout that is the sandbox's. */
    COMMON = 1 << 1, /* What worktrees share. */
    LINKED = 1 << 2, /* A linked worktree's. */
    DATA = 1 << 3,   /* Objects and refs, where they are not mounted. */
    LFS = 1 << 4,
    ANY = 1 << 5,
};

#define HEX "[0-9a-f]"

/* The first match counts. A "*" crosses "/", but only the folders of the next table are entered. */
static const struct rule files[] = {
    {"HEAD", BOTH, OWN, merge_ref},
    {"HEAD", IN, ANY, merge_ref},
    {"index", BOTH, OWN, merge_index},
    {"sharedindex.*", IN, OWN, merge_whole},
    {"config", BOTH, COMMON, merge_config},
    {"config.worktree", IN, OWN, merge_config},
    {"packed-refs", BOTH, COMMON, merge_packed_refs},
    {"shallow", BOTH, COMMON, merge_lines},
    {"commondir", IN, LINKED, merge_whole},
    {"gitdir", IN, LINKED, merge_whole},
    {"commondir", NEITHER, ANY, merge_whole},

    {"logs/HEAD", BOTH, OWN, merge_log},
    {"logs/refs/remotes/*", OUT, COMMON, merge_log},
    {"logs/refs/*", BOTH, COMMON, merge_log},
    {"hooks/*.sample", NEITHER, 0, NULL},
    {"hooks/*", IN, COMMON, merge_whole},
    {"info/exclude", IN, COMMON, merge_lines},
    {"info/attributes", IN, COMMON, merge_whole},
    {"info/sparse-checkout", BOTH, OWN, merge_whole},

    {"ORIG_HEAD", BOTH, OWN, merge_ref},
    {"REBASE_HEAD", BOTH, OWN, merge_ref},
    {"REVERT_HEAD", BOTH, OWN, merge_ref},
    {"CHERRY_PICK_HEAD", BOTH, OWN, merge_ref},
    {"AUTO_MERGE", BOTH, OWN, merge_ref},
    {"MERGE_[A-Z]*", BOTH, OWN, merge_state},
    {"SQUASH_MSG", BOTH, OWN, merge_state},
    {"rebase-merge/*", BOTH, OWN, merge_state},
    {"rebase-apply/*", BOTH, OWN, merge_state},
    {"sequencer/*", BOTH, OWN, merge_state},

    {"refs/*", BOTH, DATA, merge_ref},
    {"objects/" HEX HEX "/" HEX "*", BOTH, DATA, NULL},
    {"objects/pack/pack-*", BOTH, DATA, NULL},
    {"lfs/objects/*", OUT, LFS, NULL},
};

static const struct rule folders[] = {
    {"logs", BOTH, OWN | COMMON, NULL},
    {"logs/refs/remotes*", OUT, COMMON, NULL},
    {"logs/refs*", BOTH, COMMON, NULL},
    {"hooks", IN, COMMON, NULL},
    {"hooks/*", IN, COMMON, NULL},
    {"info", IN, OWN | COMMON, NULL},
    {"rebase-merge", BOTH, OWN, NULL},
    {"rebase-apply", BOTH, OWN, NULL},
    {"sequencer", BOTH, OWN, NULL},
    {"refs", BOTH, DATA, NULL},
    {"refs/*", BOTH, DATA, NULL},
    {"objects", BOTH, DATA, NULL},
    {"objects/" HEX HEX, BOTH, DATA, NULL},
    {"objects/pack", BOTH, DATA, NULL},
    {"lfs", OUT, LFS, NULL},
    {"lfs/objects*", OUT, LFS, NULL},
};

static unsigned scope_of(const struct mirror *mirror)
{
    static const unsigned by_role[] = {[REPO_WHOLE] = OWN | COMMON,
                                       [REPO_COMMON] = COMMON,
                                       [REPO_WORKTREE] = OWN | LINKED,
                                       [REPO_FOREIGN] = LINKED};
    unsigned scope = by_role[mirror->role] | ANY;
    if (!mirror->shares_data && (scope & OWN))
        scope |= DATA;
    return !mirror->shares_lfs && (scope & COMMON) ? scope | LFS : scope;
}

const struct rule *rule_for(const struct mirror *mirror, const char *path, bool folder)
{
    static const struct rule inward = {"*", IN, ANY, merge_whole};
    static const struct rule top = {"", BOTH, ANY, NULL};
    if (!path[0])
        return &top;
    if (!mirror->is_git) {
        AUTO_FREE char *whole = path_join(mirror->path, path);
        const struct mount *cover = mounts_covering(&mirror->keeper->plan->mounts, whole);
        return cover && text_equal(cover->target, mirror->path) ? &inward : NULL;
    }
    if (text_ends_with(path, ".lock"))
        return NULL;
    const struct rule *rules = folder ? folders : files;
    for (size_t i = 0; i < (folder ? ARRAY_SIZE(folders) : ARRAY_SIZE(files)); i++) {
        if (rules[i].pattern[0] != path[0] || fnmatch(rules[i].pattern, path, 0) != 0)
            continue;
        if (!rules[i].scope || (rules[i].scope & scope_of(mirror)))
            return rules[i].scope ? &rules[i] : NULL;
    }
    return NULL;
}
