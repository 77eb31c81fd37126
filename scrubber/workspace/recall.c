/*
 * What was once masked stays masked. The workspace's record has a key for each such file, made of its
 * identity, with the path where it was last seen. So neither renaming a folder nor adding to the index
 * uncovers it.
 */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define KEY_PREFIX "masked:"

struct search {
    struct plan *plan;
    json_t *missing; /* The set of keys. */
    uint64_t inodes[SURVEY_COVERS_MAX];
    size_t count;
};

void secret_record(struct plan *plan, const struct walk_entry *entry, const json_t *mask)
{
    struct file_identity identity = identity_at(entry->folder, entry->name);
    AUTO_FREE char *key = xasprintf(KEY_PREFIX "%s", identity.text);
    if (!identity.text[0])
        return;
    json_object_set_new(plan->workspace.record, key,
                        json_pack("{so sb}", "path", json_printable(survey_shown(plan, entry->path)), "whole",
                                  !json_object_get(mask, "content")));
    json_object_set_new_nocheck(plan->survey.once, entry->path, json_true());
}

bool secret_is_recorded(const struct plan *plan, int folder, const char *name)
{
    AUTO_FREE char *key = xasprintf(KEY_PREFIX "%s", identity_at(folder, name).text);
    return json_object_get(plan->workspace.record, key);
}

void secrets_note_earlier(struct plan *plan)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (plan->workspace.stored, key, value) {
        AUTO_FREE char *path = text_after(key, KEY_PREFIX)
                                   ? path_join(plan->workspace.root, json_text_or(value, "path", ""))
                                   : NULL;
        if (path)
            json_object_set_new(plan->survey.once, path, json_true());
    }
}

static void mask_again(struct search *search, const struct walk_entry *entry)
{
    struct plan *plan = search->plan;
    AUTO_FREE char *key = xasprintf(KEY_PREFIX "%s", identity_at(entry->folder, entry->name).text);
    const json_t *earlier = json_object_get(plan->workspace.stored, key);
    json_object_del(search->missing, key);
    if (!earlier || json_object_get(plan->survey.masks, entry->path))
        return;
    json_t *mask = secret_mask_for(plan, entry, false);
    /* Settings that are still in their place have been judged by what they hold now. */
    if (!mask && (json_flag_at(earlier, "whole") || !json_object_get(plan->survey.once, entry->path)))
        mask = secret_mask("it was hidden in an earlier run", entry->type == DT_DIR);
    if (mask)
        secret_remember(plan, entry, mask);
}

static bool visit_last_place(void *search, const struct walk_entry *entry)
{
    mask_again(search, entry);
    return false;
}

static int compare_inodes(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static bool visit_anywhere(void *data, const struct walk_entry *entry)
{
    struct search *search = data;
    if (bsearch(&entry->inode, search->inodes, search->count, sizeof(uint64_t), compare_inodes))
        mask_again(search, entry);
    return json_object_size(search->missing) > 0;
}

static bool blocked(void *data, const struct walk_entry *entry, UNUSED int code)
{
    struct plan *plan = ((struct search *)data)->plan;
    struct stat st;
    if (fstatat(entry->folder, entry->name, &st, AT_SYMLINK_NOFOLLOW) == 0 && st.st_uid != plan->user.uid &&
        !plan->user.is_root)
        return false;
    plan->survey.incomplete = true;
    json_object_set_new_nocheck(plan->survey.masks, entry->path,
                                secret_mask("it cannot be searched for secrets", true));
    return false;
}

/* Dependency and build folders too: a folder with a masked file in it can be moved into one. */
static void search_everywhere(struct search *search)
{
    struct plan *plan = search->plan;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (search->missing, key, value)
        if (search->count < ARRAY_SIZE(search->inodes))
            search->inodes[search->count++] = strtoull(key + strlen(KEY_PREFIX), NULL, 10);
    qsort(search->inodes, search->count, sizeof(uint64_t), compare_inodes);
    const struct walker walker = {.visit = visit_anywhere, .blocked = blocked, .data = search};
    if (walk_below(&walker, plan->workspace.root) < 0 || plan->survey.incomplete ||
        search->count == ARRAY_SIZE(search->inodes))
        return;
    json_object_foreach (search->missing, key, value)
        json_object_del(plan->workspace.record, key);
}

void secrets_recall(struct plan *plan)
{
    json_auto_t *missing = json_object();
    AUTO_FREE struct search *search = xcalloc(1, sizeof(*search));
    search->plan = plan;
    search->missing = missing;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (plan->workspace.stored, key, value)
        if (text_after(key, KEY_PREFIX))
            json_object_set(missing, key, value);
    json_object_foreach (plan->workspace.stored, key, value) {
        AUTO_FREE char *path = json_object_get(missing, key)
                                   ? path_join(plan->workspace.root, json_text_or(value, "path", ""))
                                   : NULL;
        if (path)
            (void)walk_from(&(struct walker){.visit = visit_last_place, .data = search}, path);
    }
    if (json_object_size(missing) > 0)
        search_everywhere(search);
}
