#include "scrubber/plan/written.h"

#include "common/digest.h"
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One file for each place, named by the hash of its path, so that concurrent runs need no lock. */
#define FOLDER "written"
#define LINKS_MAX 40

static bool is_marked(const char *name)
{
    AUTO_FREE char *state = state_folder();
    AUTO_FREE char *mark = xasprintf("%s/" FOLDER "/%s", state, digest_of_text(name).hex);
    return access(mark, F_OK) == 0;
}

/* A name for a folder that outlasts a rename. NULL where the file system could give it to another one later.
 */
static char *identity_of(const char *path)
{
    struct statx st;
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st) < 0 ||
        !(st.stx_mask & STATX_BTIME))
        return NULL;
    return xasprintf("inode %llu, born %lld.%09u", (unsigned long long)st.stx_ino,
                     (long long)st.stx_btime.tv_sec, st.stx_btime.tv_nsec);
}

static int mark(const char *name, struct error *error)
{
    if (!name || is_marked(name))
        return 0;
    AUTO_CLOSE int marks = state_open(FOLDER, error);
    if (marks < 0)
        return -1;
    if (create_file(marks, digest_of_text(name).hex, 0600, name, strlen(name)) < 0 && errno != EEXIST)
        return fail_errno(error, "cannot write in the state folder");
    return 0;
}

int written_add(const char *folder, struct error *error)
{
    AUTO_FREE char *identity = identity_of(folder);
    return mark(folder, error) < 0 ? -1 : mark(identity, error);
}

static bool was_written(const char *place)
{
    AUTO_FREE char *identity = identity_of(place);
    return is_marked(place) || (identity && is_marked(identity));
}

bool written_holds(const char *path)
{
    size_t len = strlen(path);
    for (size_t end = len; end >= 2; end--) {
        if (end < len && path[end] != '/')
            continue;
        AUTO_FREE char *folder = xstrndup(path, end);
        if (was_written(folder))
            return true;
    }
    return false;
}

json_t *path_trail(const char *path)
{
    json_t *trail = json_array();
    AUTO_FREE char *reached = xstrdup("/");
    AUTO_FREE char *ahead = xstrdup(path);
    const char *rest = ahead;
    /* One call shows that of most paths. */
    AUTO_CLOSE int direct = open_no_links(AT_FDCWD, path, O_PATH, 0);
    bool linkless = direct >= 0 || (errno == ENOENT && !strstr(path, "/.."));
    for (int links = 0; links <= LINKS_MAX && *(rest += strspn(rest, "/"));) {
        AUTO_FREE char *part = xstrndup(rest, strcspn(rest, "/"));
        rest += strlen(part);
        if (text_equal(part, "."))
            continue;
        AUTO_FREE char *next = text_equal(part, "..") ? path_parent(reached) : path_join(reached, part);
        json_list_add(trail, next);

        char target[PATH_MAX] = {0};
        if (linkless || readlink(next, target, sizeof(target) - 1) < 0) {
            free(reached);
            reached = TAKE(next);
            continue;
        }
        links++;
        if (target[0] == '/')
            reached[1] = '\0';
        AUTO_FREE char *old = ahead;
        rest = ahead = xasprintf("%s/%s", target, rest);
    }
    return trail;
}

bool reached_through_written(const char *path, json_t *also)
{
    json_auto_t *trail = path_trail(path);
    JSON_EACH (step, trail)
        if (json_list_has(also, json_string_value(step)) || was_written(json_string_value(step)))
            return true;
    return false;
}
