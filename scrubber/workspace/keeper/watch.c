/* Turns inotify's events into paths, and hands each to the part that looks after it. */
#include "common/path.h"
#include "scrubber/workspace/keeper/mirror.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct watch_key {
    char text[16];
};

static struct watch_key key_of(int watch)
{
    struct watch_key key;
    (void)snprintf(key.text, sizeof(key.text), "%d", watch);
    return key;
}

void watch_folder(struct keeper *keeper, int fd, const char *path, enum side side, uint32_t events)
{
    if (keeper->inotify < 0 || keeper->last_pass || fd < 0)
        return;
    int watch = inotify_add_watch(keeper->inotify, path_of_fd(fd).text,
                                  events | IN_MASK_ADD | IN_ONLYDIR | IN_EXCL_UNLINK);
    if (watch >= 0)
        json_object_set_new(keeper->watches, key_of(watch).text, json_pack("[o i]", json_bytes(path), side));
    else if (errno == ENOSPC)
        keeper_fail(keeper,
                    "cannot watch %s, since you have no inotify watches left; raise the sysctl "
                    "fs.inotify.max_user_watches",
                    path);
    else if (errno != ENOENT && side == OUTER)
        keeper_fail(keeper, "cannot watch %s: %s; make it readable", path, strerror(errno));
}

int watch_file(struct keeper *keeper, int fd)
{
    struct stat st;
    /* On a folder, this would replace the watch that it has. */
    if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
        return -1;
    return keeper->last_pass
               ? 0
               : inotify_add_watch(keeper->inotify, path_of_fd(fd).text, IN_MODIFY | IN_ONESHOT);
}

static void dispatch(struct keeper *keeper, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        keeper->stirred = true;
        mirrors_rescan(keeper);
        patrol_all(keeper);
    }
    if (event->mask & IN_IGNORED)
        json_object_del(keeper->watches, key_of(event->wd).text);
    const json_t *watch = json_object_get(keeper->watches, key_of(event->wd).text);
    if (!watch || event->len == 0)
        return;
    AUTO_FREE char *path = path_join(json_string_value(json_array_get(watch, 0)), event->name);
    bool outer = json_integer_value(json_array_get(watch, 1)) == OUTER;
    mirrors_event(keeper, path, event->mask);
    if (!outer || mirrors_hold_git(keeper, path))
        return;
    keeper->stirred = true;
    if (event->mask & WATCH_USUAL)
        patrol_event(keeper, path, event->mask);
}

bool watch_dispatch(struct keeper *keeper)
{
    _Alignas(struct inotify_event) char block[16 * KIB];
    ssize_t size = read(keeper->inotify, block, sizeof(block));
    const struct inotify_event *event = NULL;
    bool written = false;
    for (ssize_t at = 0; at < size; at += (ssize_t)(sizeof(*event) + event->len)) {
        event = (const struct inotify_event *)(void *)(block + at);
        written = written || (event->mask & IN_MODIFY);
        dispatch(keeper, event);
    }
    if (written)
        patrol_again(keeper);
    return size > 0;
}
