#include "scrubber/plan/mounts.h"

#include "common/path.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static void append(struct mounts *mounts, struct mount *mount)
{
    if (!mounts->places)
        mounts->places = json_object();
    if (mount->kind != MOUNT_FOLDER)
        json_object_set_new_nocheck(mounts->places, mount->target, json_integer((json_int_t)mounts->count));
    mount->order = mounts->count;
    mounts->items[mounts->count++] = mount;
}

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
        .fd = -1,
    };
    mounts->items = xreallocarray(mounts->items, mounts->count + 1, sizeof(struct mount *));
    append(mounts, mount);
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
    size_t count = mounts->count;
    mounts->count = 0;
    json_object_clear(mounts->places);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && text_equal(mounts->items[i]->target, mounts->items[i + 1]->target))
            mount_free(mounts->items[i]);
        else
            append(mounts, mounts->items[i]);
    }
}

struct mount *mounts_covering(const struct mounts *mounts, const char *path)
{
    AUTO_FREE char *at = xstrdup(path);
    const json_t *place = NULL;
    for (char *end = at + strlen(at); end && !place; end = strrchr(at, '/')) {
        *end = '\0';
        place = json_object_get(mounts->places, end == at && path[0] == '/' ? "/" : at);
    }
    return place ? mounts->items[json_integer_value(place)] : NULL;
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
    json_decref(mounts->places);
    *mounts = (struct mounts){0};
}
