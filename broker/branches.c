#include "broker/branches.h"

#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define FILE_NAME "branches-1.json"
#define FILE_MAX (8 * MIB)
#define BRANCHES_MAX 4096 /* Beyond that, those pushed longest ago are forgotten. */
#define REF_MAX 255
#define ID_MAX 64

static char *key_of(const json_t *loan, const char *ref)
{
    return xasprintf("%s/%s %s", json_text_at(loan, "host"), json_text_at(loan, "repo"), ref);
}

/* A file that cannot be read owns nothing, which only refuses more. */
static json_t *read_branches(int folder)
{
    json_t *branches = json_read_file(folder, FILE_NAME, FILE_MAX);
    return branches ? branches : json_object();
}

json_t *branches_owned(const char *state, const json_t *loan, json_t *refs, struct error *error)
{
    AUTO_CLOSE int folder = state_open(state, error);
    if (folder < 0)
        return NULL;
    json_auto_t *branches = read_branches(folder);
    json_t *owned = json_object();
    JSON_EACH (ref, refs) {
        AUTO_FREE char *key = json_is_string(ref) ? key_of(loan, json_string_value(ref)) : NULL;
        if (key && json_text_at(branches, key))
            json_object_set(owned, json_string_value(ref), json_object_get(branches, key));
    }
    return owned;
}

static void apply(json_t *branches, const json_t *loan, const json_t *update)
{
    const char *ref = json_text_or(update, "ref", "");
    const char *old = json_text_or(update, "old", "");
    const char *new = json_text_or(update, "new", "");
    if (strlen(ref) > REF_MAX || strlen(new) > ID_MAX || !text_made_of(new, TEXT_HEX))
        return;
    AUTO_FREE char *key = key_of(loan, ref);
    /* Once it holds someone else's commit, a fast-forward must not win back the right to rewrite it. */
    bool ours = text_made_of(old, "0") || text_equal(old, json_text_at(branches, key));
    json_object_del(branches, key);
    if (ours && !text_made_of(new, "0"))
        json_object_set_new(branches, key, json_string(new));
    json_keep_newest(branches, BRANCHES_MAX);
}

int branches_pushed(const char *state, const json_t *loan, json_t *updates, struct error *error)
{
    AUTO_CLOSE int folder = state_lock(state, error);
    if (folder < 0)
        return -1;
    json_auto_t *branches = read_branches(folder);
    JSON_EACH (update, updates)
        apply(branches, loan, update);
    if (json_write_file(folder, FILE_NAME, branches) < 0)
        return fail_errno(error, "cannot write the workspace's list of branches");
    return 0;
}
