#include "common/path.h"

#include "common/io.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_join(const char *folder, const char *name)
{
    bool slash = folder[0] && name[0] && !text_ends_with(folder, "/");
    char *path = xcalloc(1, strlen(folder) + strlen(name) + 2);
    stpcpy(stpcpy(stpcpy(path, folder), slash ? "/" : ""), name);
    return path;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? xstrndup(path, slash == path ? 1 : (size_t)(slash - path)) : xstrdup("");
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_absolute(const char *path, const char *base)
{
    bool in_home = path[0] == '~' && (path[1] == '/' || path[1] == '\0');
    AUTO_FREE char *whole =
        in_home ? path_join(home_folder(), path + 1) : path_join(path[0] == '/' ? "" : base, path);
    char *tidy = xcalloc(1, strlen(whole) + 2);
    char *end = tidy;
    char *rest = NULL;
    for (char *part = strtok_r(whole, "/", &rest); part; part = strtok_r(NULL, "/", &rest))
        if (!text_equal(part, "."))
            end = stpcpy(stpcpy(end, "/"), part);
    tidy[0] = '/';
    return tidy;
}

char *path_from_here(const char *path)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    return path_absolute(path, here ? here : "/");
}

char *path_real(const char *path)
{
    /* Most paths hold no link, which one call can show where realpath makes one for each part. */
    if (path[0] == '/' && !strstr(path, "/./") && !strstr(path, "/..") && !strstr(path, "//") &&
        !text_ends_with(path, "/") && !text_ends_with(path, "/.")) {
        AUTO_CLOSE int fd = open_no_links(AT_FDCWD, path, O_PATH, 0);
        if (fd >= 0 || errno == ENOENT)
            return fd < 0 ? NULL : xstrdup(path);
    }
    return realpath(path, NULL);
}

char *path_resolved(const char *path)
{
    AUTO_FREE char *head = xstrdup(path);
    for (;;) {
        AUTO_FREE char *real = path_real(head[0] ? head : "/");
        const char *tail = path + strlen(head);
        if (real)
            return path_join(real, tail + strspn(tail, "/"));
        char *slash = strrchr(head, '/');
        if (!slash)
            return xstrdup(path);
        *slash = '\0';
    }
}

const char *path_below(const char *path, const char *folder)
{
    const char *rest = text_after(path, folder);
    if (!rest || rest[0] == '\0' || text_equal(folder, "/"))
        return rest;
    return rest[0] == '/' ? rest + 1 : NULL;
}

char *path_search(const char *name, const char *folders)
{
    AUTO_FREE char *list = xstrdup(folders ? folders : "/usr/local/bin:/usr/bin:/bin");
    char *rest = NULL;
    for (char *folder = strtok_r(list, ":", &rest); folder; folder = strtok_r(NULL, ":", &rest)) {
        AUTO_FREE char *path = path_join(folder, name);
        struct stat st;
        if (folder[0] == '/' && stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

const char *home_folder(void)
{
    static char *from_account;
    const char *home = getenv("HOME");
    if (home && home[0] == '/')
        return home;
    if (!from_account) {
        const struct passwd *account = getpwuid(getuid());
        from_account = xstrdup(account && account->pw_dir[0] == '/' ? account->pw_dir : "/nonexistent");
    }
    return from_account;
}

char *xdg_folder(const char *variable, const char *in_home)
{
    const char *folder = getenv(variable);
    return folder && folder[0] == '/' ? xstrdup(folder) : path_join(home_folder(), in_home);
}

char *state_folder(void)
{
    AUTO_FREE char *base = xdg_folder("XDG_STATE_HOME", ".local/state");
    return path_join(base, "stint");
}

char *runtime_folder(void)
{
    const char *base = getenv("XDG_RUNTIME_DIR");
    AUTO_FREE char *state = state_folder();
    return base && base[0] == '/' ? path_join(base, "stint") : path_join(state, "run");
}

int state_open(const char *below, struct error *error)
{
    AUTO_FREE char *named = state_folder();
    AUTO_FREE char *real = path_resolved(named);
    AUTO_CLOSE int state = open_made_folder(AT_FDCWD, real, 0700);
    struct stat st;
    if (state < 0 || fstat(state, &st) < 0)
        return fail(error,
                    "cannot open the state folder %s: %s; set XDG_STATE_HOME to a folder that you can write",
                    named, strerror(errno));
    if (st.st_uid != geteuid() || (st.st_mode & S_IWOTH))
        return fail(error, "another user could change the state folder %s; make it yours, with mode 700",
                    named);
    int fd = open_made_folder(state, below, 0700);
    return fd < 0 ? fail_errno(error, "cannot open %s/%s", named, below) : fd;
}

int state_lock(const char *below, struct error *error)
{
    AUTO_CLOSE int folder = state_open(below, error);
    if (folder < 0)
        return -1;
    AUTO_FREE char *state = state_folder();
    int locked = lock_folder(folder);
    return locked < 0 ? fail_errno(error, "cannot lock %s/%s", state, below) : locked;
}

char *program_path(const char *name, struct error *error)
{
    /* A build folder, a moved installation seen from either side, and the installation as configured. */
    static const char *const folders[] = {
        "", "../libexec/stint", "../../bin", STINT_PRIVATE_DIR, STINT_BINDIR, NULL};
    char self[PATH_MAX] = "/";
    (void)!readlink("/proc/self/exe", self, sizeof(self) - 1);
    AUTO_FREE char *here = path_parent(self);
    STRV_EACH (folder, folders) {
        AUTO_FREE char *from = xstrdup(here);
        /* `here` holds no link, and a path with no ".." is quicker to resolve. */
        for (; text_after(folder, "../"); folder += strlen("../")) {
            AUTO_FREE char *child = TAKE(from);
            from = path_parent(child);
        }
        AUTO_FREE char *base = path_absolute(folder, from);
        AUTO_FREE char *path = path_join(base, name);
        if (access(path, X_OK) == 0)
            return path_resolved(path);
    }
    error_set(error, "cannot find %s beside %s or in %s; reinstall stint", name, here, STINT_PRIVATE_DIR);
    return NULL;
}
