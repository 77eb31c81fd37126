#include "scrubber/plan/mounts.h"

#include "common/path.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

struct mount *mounts_add(struct mounts *mounts, enum mount_kind kind, const char *target, const char *source,
                         unsigned flags, const char *why)
{
    struct mount *mount = xcalloc(1, sizeof(*mount));
    *mount = (struct mount){
        .kind = kind,
        .flags = kind == MOUNT_TMPFS ? flags | MOUNT_SCRATCH : flags,
        .target = xstrdup(target),
        .source = source ? xstrdup(source) : NULL,
        .content = BUF(MOUNT_CONTENT_MAX),
        .mode = kind == MOUNT_FILE ? 0644 : 0755,
        .why = why,
        .order = mounts->count ? mounts->items[mounts->count - 1]->order + 1 : 0,
        .fd = -1,
    };
    mounts->items = xreallocarray(mounts->items, mounts->count + 1, sizeof(struct mount *));
    mounts->items[mounts->count++] = mount;
    return mount;
}

struct mount *mounts_add_file(struct mounts *mounts, const char *target, const char *content, size_t len,
                              const char *why)
{
    struct mount *mount = mounts_add(mounts, MOUNT_FILE, target, NULL, 0, why);
    buf_add(&mount->content, content, len);
    return mount;
}

static void mount_free(struct mount *mount)
{
    free(mount->target);
    free(mount->source);
    json_decref(mount->pins);
    buf_clear(&mount->content);
    close_fd(&mount->fd);
    free(mount);
}

/* With "/" before every other byte, a folder's entries follow it directly. */
static int compare(const void *left, const void *right)
{
    const struct mount *a = *(struct mount *const *)left;
    const struct mount *b = *(struct mount *const *)right;
    size_t i = 0;
    while (a->target[i] && a->target[i] == b->target[i])
        i++;
    if (a->target[i] == b->target[i])
        return a->order < b->order ? -1 : 1;
    if (!a->target[i] || !b->target[i])
        return a->target[i] ? 1 : -1;
    if (a->target[i] == '/' || b->target[i] == '/')
        return a->target[i] == '/' ? -1 : 1;
    return (unsigned char)a->target[i] - (unsigned char)b->target[i];
}

void mounts_settle(struct mounts *mounts)
{
    if (mounts->count == 0)
        return;
    qsort(mounts->items, mounts->count, sizeof(struct mount *), compare);
    size_t kept = 0;
    for (size_t i = 0; i < mounts->count; i++) {
        if (i + 1 < mounts->count && text_equal(mounts->items[i]->target, mounts->items[i + 1]->target)) {
            mount_free(mounts->items[i]);
            continue;
        }
        mounts->items[i]->order = kept;
        mounts->items[kept++] = mounts->items[i];
    }
    mounts->count = kept;
}

const struct mount *mounts_covering(const struct mounts *mounts, const char *path)
{
    const struct mount *best = NULL;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = mounts->items[i];
        if (mount->kind != MOUNT_FOLDER && path_below(path, mount->target) &&
            (!best || path_below(mount->target, best->target)))
            best = mount;
    }
    return best;
}

bool mounts_show(const struct mounts *mounts, const char *path)
{
    const struct mount *mount = mounts_covering(mounts, path);
    return mount && mount->kind == MOUNT_BIND && text_equal(mount->source, mount->target);
}

void mounts_clear(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->count; i++)
        mount_free(mounts->items[i]);
    free(mounts->items);
    *mounts = (struct mounts){0};
}
