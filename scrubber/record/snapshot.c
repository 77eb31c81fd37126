#include "scrubber/record/snapshot.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/workspace/names.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SAMPLE (4 * KIB)

struct snapshot snapshot_of(const char *path, const struct stat *st)
{
    unsigned regular = st->st_mode & S_IXUSR ? MODE_EXECUTABLE : MODE_PLAIN;
    return (struct snapshot){
        .path = xstrdup(path),
        .mode = S_ISREG(st->st_mode)   ? regular
                : S_ISLNK(st->st_mode) ? MODE_LINK
                                       : 0,
        .inode = st->st_ino,
        .size = (uint64_t)st->st_size,
        .changed = st->st_ctim,
        .content = BUF(SNAPSHOT_MAX),
    };
}

static bool is_secret_folder(const char *name)
{
    return name_class_of(name, name, true) == NAME_SECRET;
}

bool snapshot_is_secret(struct plan *plan, const char *path)
{
    const char *root = paths_holding(plan->survey.roots, path);
    enum name_class class = name_class_of(path, path_name(path), false);
    if (!root || class == NAME_SECRET || path_has_part(path_below(path, root), is_secret_folder) ||
        survey_why_hidden(plan, path) || json_object_get(plan->survey.once, path))
        return true;
    AUTO_FREE char *parent = class == NAME_PLAIN ? NULL : path_parent(path);
    AUTO_CLOSE int folder = parent ? open_no_links(AT_FDCWD, parent, O_PATH | O_DIRECTORY, 0) : -1;
    json_auto_t *mask =
        secret_mask_for(plan, &(struct walk_entry){folder, path, path_name(path), DT_REG, 0}, false);
    return mask || secret_is_recorded(plan, AT_FDCWD, path);
}

void snapshot_require_text(struct snapshot *snapshot)
{
    if (strlen(buf_text(&snapshot->content)) == snapshot->content.len)
        return;
    snapshot->lacks = "binary";
    buf_clear(&snapshot->content);
}

static int open_same(const struct snapshot *snapshot)
{
    int flags = snapshot->mode == MODE_LINK ? O_PATH | O_NOFOLLOW : O_RDONLY | O_NONBLOCK | O_NOCTTY;
    AUTO_CLOSE int fd = open_no_links(AT_FDCWD, snapshot->path, flags, 0);
    struct stat st;
    /* Another file may have been moved here since this one was judged. */
    return fd >= 0 && fstat(fd, &st) == 0 && st.st_ino == snapshot->inode ? take_fd(&fd) : -1;
}

bool snapshot_is_binary(const struct snapshot *snapshot)
{
    AUTO_CLOSE int fd = open_same(snapshot);
    char start[SAMPLE];
    ssize_t len = fd < 0 ? -1 : pread(fd, start, sizeof(start), 0);
    /* A shell runs a script whatever follows its first line. */
    return len > 1 && memchr(start, '\0', (size_t)len) && memcmp(start, "#!", 2) != 0;
}

int snapshot_read_any(struct snapshot *snapshot)
{
    AUTO_CLOSE int fd = snapshot->size > SNAPSHOT_MAX ? -1 : open_same(snapshot);
    if (fd < 0 || snapshot->mode != MODE_LINK)
        return fd < 0 ? -1 : read_regular(fd, &snapshot->content);
    char target[PATH_MAX];
    ssize_t len = readlinkat(fd, "", target, sizeof(target));
    return len < 0 ? -1 : buf_add(&snapshot->content, target, (size_t)len);
}

void snapshot_read(struct snapshot *snapshot, struct plan *plan, size_t *budget)
{
    if (snapshot_is_secret(plan, snapshot->path))
        snapshot->lacks = "secret";
    else if (snapshot->size > SNAPSHOT_MAX)
        snapshot->lacks = "large";
    else if (snapshot->size > *budget)
        snapshot->lacks = "no room";
    else if (snapshot->size > SAMPLE && snapshot_is_binary(snapshot))
        snapshot->lacks = "binary";
    else if (snapshot_read_any(snapshot) < 0)
        snapshot->lacks = "unreadable";
    else
        snapshot_require_text(snapshot);
    *budget -= snapshot->content.len < *budget ? snapshot->content.len : *budget;
}

void snapshot_clear(struct snapshot *snapshot)
{
    free(TAKE(snapshot->path));
    buf_clear(&snapshot->content);
}
