/*
 * Programs outside the system's folders, read-only. A toolchain's folder also holds its logins, under names
 * that no list could foresee, so only the parts that hold programs are shown, and never the folder itself.
 */
#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/home/home.h"
#include "scrubber/plan/written.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHY "toolchain"
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct toolchain {
    const char *variable; /* Moves it. */
    const char *folder;
    const char *const *parts;
    const char *const *logins; /* Within those parts. */
} toolchains[] = {
    {"NVM_DIR", "~/.nvm", LIST("versions", "alias", "nvm.sh", "nvm-exec"), LIST("versions/node/*/etc")},
    {"FNM_DIR", "~/.local/share/fnm", LIST("node-versions", "aliases"), LIST("node-versions/*/*/etc")},
    {"VOLTA_HOME", "~/.volta", LIST("tools"), LIST("tools/image/node/*/etc")},
    {"PYENV_ROOT", "~/.pyenv", LIST("bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"),
     LIST("versions/*/pip.conf")},
    {"RBENV_ROOT", "~/.rbenv", LIST("bin", "libexec", "plugins", "rbenv.d", "shims", "version", "versions"),
     LIST("versions/*/etc")},
    {"RUSTUP_HOME", "~/.rustup", LIST("toolchains", "settings.toml"), NULL},
    {"CARGO_HOME", "~/.cargo", NULL, LIST("credentials", "credentials.toml", "config", "config.toml")},
    {"MISE_DATA_DIR", "~/.local/share/mise", LIST("installs", "plugins", "shims"),
     LIST("installs/node/*/etc")},
    {"ASDF_DATA_DIR", "~/.asdf", LIST("bin", "installs", "lib", "plugins", "shims"),
     LIST("installs/nodejs/*/etc")},
    {NULL, "~/.local/share/uv", LIST("python", "tools"), LIST("tools/*/uv-receipt.toml")},
    {"PIPX_HOME", "~/.local/share/pipx", LIST("shared", "venvs"), LIST("venvs/*/pipx_metadata.json")},
    {NULL, "~/.local/pipx", LIST("shared", "venvs"), LIST("venvs/*/pipx_metadata.json")},
    {NULL, "/usr", NULL, LIST("etc/npmrc", "local/etc", "local/pip.conf")},
};

/* What lies beside a bin folder and is needed to run: of any prefix, and of Go, the JDK and conda. */
static const char *const prefix_parts[] = {
    "bin", "sbin",    "lib",    "lib64", "libexec", "include",  "share",           "pyvenv.cfg", "boot",
    "pkg", "VERSION", "go.env", "jmods", "release", "condabin", "*-conda-linux-*", NULL,
};
/* What a folder on PATH may hold besides programs. */
static const char *const code_names[] = {
    "*.so",    "*.so.*", "*.jar",        "*.js",         "*.cjs",       "*.mjs", "*.py",
    "*.pm",    "*.rb",   "*.dll",        "activate*",    "__pycache__", "lib",   "libexec",
    "include", "share",  "node_modules", "package.json", NULL,
};

static bool may_show(struct plan *plan, const char *path, const char *real)
{
    /* The drives of Windows, under WSL, hold programs that would run unconfined. */
    static const char *const never[] = {"/dev/*", "/proc/*",  "/sys/*",   "/etc",    "/run", "/tmp",
                                        "/var",   "/var/tmp", "/mnt/?/*", "/snap/*", NULL};
    AUTO_FREE char *state = state_path("");
    if (text_matches_any(real, never) || path_below(plan->user.home, real) || path_below(state, real) ||
        path_below(real, state) || path_below(plan->workspace.root, real))
        return false;
    JSON_EACH (folder, plan->writable)
        if (path_below(path, json_string_value(folder)) || path_below(real, json_string_value(folder)))
            return false;
    if (!reached_through_written(path, plan->writable))
        return true;
    plan_notice(plan, "left out %s: a sandbox could have written it; if you need it, add --read %s", path,
                real);
    return false;
}

/* Makes `path` lead inside to what it leads to outside. Returns the real path if that was newly mounted. */
static char *show(struct plan *plan, const char *path, const char *why)
{
    AUTO_FREE char *real = path_real(path);
    bool shown = real && mounts_show(&plan->mounts, real);
    if (!real || (shown && text_equal(path, real)) || !may_show(plan, path, real))
        return NULL;
    const struct mount *cover = mounts_covering(&plan->mounts, path);
    if (!text_equal(path, real) && !strstr(path, "/..") && (!cover || (cover->flags & MOUNT_SCRATCH)))
        mounts_add(&plan->mounts, MOUNT_LINK, path, real, MOUNT_OPTIONAL, why);
    if (shown)
        return NULL;
    mounts_add(&plan->mounts, MOUNT_BIND, real, real, MOUNT_OPTIONAL, why);
    return TAKE(real);
}

static void show_part(struct plan *plan, const char *folder, const char *part)
{
    AUTO_FREE char *path = path_join(folder, part);
    free(show(plan, path, WHY));
}

static void hide(struct plan *plan, const char *path)
{
    AUTO_FREE char *real = path_real(path);
    const struct mount *cover =
        real && mounts_show(&plan->mounts, real) ? mounts_covering(&plan->mounts, real) : NULL;
    struct stat st;
    /* What the user asked to show stays. */
    if (!cover || !(cover->flags & MOUNT_OPTIONAL) || stat(real, &st) < 0)
        return;
    AUTO_LISTING DIR *listing = S_ISDIR(st.st_mode) ? opendir(real) : NULL;
    if (!S_ISDIR(st.st_mode) || next_entry(listing))
        mounts_add(&plan->mounts, S_ISDIR(st.st_mode) ? MOUNT_TMPFS : MOUNT_FILE, real, NULL, MOUNT_OPTIONAL,
                   "hidden: it may hold a login");
}

static void hide_matches(struct plan *plan, const char *folder, const char *pattern)
{
    AUTO_FREE char *whole = path_join(folder, pattern);
    glob_t found;
    if (glob(whole, GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        hide(plan, found.gl_pathv[i]);
    globfree(&found);
}

static void show_toolchain(struct plan *plan, const struct toolchain *toolchain)
{
    const char *moved = toolchain->variable ? getenv(toolchain->variable) : NULL;
    AUTO_FREE char *folder = path_absolute(moved && moved[0] == '/' ? moved : toolchain->folder, "/");
    if (access(folder, F_OK) < 0)
        return;
    for (const char *const *part = toolchain->parts; part && *part; part++)
        show_part(plan, folder, *part);
    for (const char *const *pattern = toolchain->logins; pattern && *pattern; pattern++)
        hide_matches(plan, folder, *pattern);
}

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return access(path, F_OK) == 0;
}

/* Shows what the programs in `bin` need from beside it. */
static void show_prefix(struct plan *plan, const char *bin)
{
    AUTO_FREE char *prefix = path_parent(bin);
    AUTO_FREE char *local = path_join(plan->user.home, ".local");
    if (!text_in(path_name(bin), LIST("bin", "sbin", "condabin")) || path_below(plan->user.home, prefix))
        return;
    /* Every program keeps its data in ~/.local/share, and a checkout or a GOPATH its owner's work. */
    if (text_equal(prefix, local) || has(prefix, ".git") || has(prefix, "pkg/mod")) {
        show_part(plan, prefix, "lib");
        show_part(plan, prefix, "libexec");
        return;
    }
    AUTO_LISTING DIR *listing = opendir(prefix);
    for (const struct dirent *entry = NULL; (entry = next_entry(listing));) {
        bool needed = text_matches_any(entry->d_name, prefix_parts) ||
                      (text_equal(entry->d_name, "src") && has(prefix, "pkg/tool")) ||
                      (text_equal(entry->d_name, "ssl") && has(prefix, "conda-meta")) ||
                      (text_equal(entry->d_name, "conf") && has(prefix, "lib/modules"));
        if (needed && !text_equal(entry->d_name, path_name(bin)))
            show_part(plan, prefix, entry->d_name);
    }
}

static char *link_target(const char *path)
{
    char text[PATH_MAX] = {0};
    if (readlink(path, text, sizeof(text) - 1) < 0)
        return NULL;
    size_t climb = 0;
    while (text_after(text + climb, "../"))
        climb += strlen("../");
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *climbed = xasprintf("%s/%.*s", parent, (int)climb, text);
    AUTO_FREE char *folder = path_resolved(climbed);
    return path_absolute(text + climb, folder);
}

/* One program, and if it is part of an installation, the rest of that. */
static void show_executable(struct plan *plan, const char *path)
{
    AUTO_FREE char *real = path_real(path);
    struct stat st;
    if (!real || stat(real, &st) < 0 || !S_ISREG(st.st_mode) || access(real, X_OK) < 0)
        return;
    if (!mounts_show(&plan->mounts, real) && may_show(plan, path, real)) {
        const char *modules = strstr(real, "/node_modules/");
        AUTO_FREE char *folder =
            modules ? xstrndup(real, (size_t)(modules - real) + strlen("/node_modules")) : path_parent(real);
        AUTO_FREE char *prefix = path_parent(folder);
        if (modules || has(prefix, "pyvenv.cfg"))
            free(show(plan, folder, WHY));
        if (!modules)
            show_prefix(plan, folder);
    }
    free(show(plan, path, WHY));
}

void home_show_program(struct plan *plan, const char *path)
{
    AUTO_FREE char *target = mounts_show(&plan->mounts, path) ? link_target(path) : NULL;
    show_executable(plan, target ? target : path);
}

static bool is_code(const char *folder, const char *name)
{
    return text_matches_any(name, code_names) ||
           (text_in(name, LIST("cache", "internal")) && has(folder, "flutter")) ||
           (text_in(name, LIST("global", ".tools")) && text_ends_with(folder, "/pnpm"));
}

void home_show_folder(struct plan *plan, const char *path, const char *why)
{
    AUTO_FREE char *real = show(plan, path, why);
    AUTO_LISTING DIR *listing = real ? open_listing(AT_FDCWD, real) : NULL;
    if (!listing)
        return;
    show_prefix(plan, real);
    for (const struct dirent *entry = NULL; (entry = next_entry(listing));) {
        AUTO_FREE char *file = path_join(real, entry->d_name);
        struct stat st;
        if (fstatat(dirfd(listing), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISLNK(st.st_mode))
            home_show_program(plan, file);
        else if (!(S_ISREG(st.st_mode) && (st.st_mode & 0111) && entry->d_name[0] != '.') &&
                 !is_code(real, entry->d_name))
            hide(plan, file);
    }
}

static void show_path(struct plan *plan)
{
    AUTO_FREE char *folders = xstrdup(getenv("PATH") ? getenv("PATH") : "");
    char *rest = NULL;
    for (char *entry = strtok_r(folders, ":", &rest); entry; entry = strtok_r(NULL, ":", &rest)) {
        AUTO_FREE char *folder = path_absolute(entry, "/");
        if (entry[0] == '/' && !mounts_show(&plan->mounts, folder))
            home_show_folder(plan, folder, WHY);
    }
    STRV_EACH (name, LIST("JAVA_HOME", "GOROOT", "CONDA_PREFIX", "VIRTUAL_ENV")) {
        const char *prefix = getenv(name);
        AUTO_FREE char *bin = prefix && prefix[0] == '/' ? path_absolute("bin", prefix) : NULL;
        if (bin)
            home_show_folder(plan, bin, WHY);
    }
}

int plan_toolchains(struct plan *plan, UNUSED struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(toolchains); i++)
        show_toolchain(plan, &toolchains[i]);
    show_path(plan);

    const char *name = plan->command[0];
    AUTO_FREE char *program = !name               ? NULL
                              : strchr(name, '/') ? path_absolute(name, plan->workspace.cwd)
                                                  : path_search(name, getenv("PATH"));
    if (program && !path_below(program, plan->workspace.root))
        home_show_program(plan, program);
    /* These are written to, so inside they are in the lasting home, wherever they are outside. */
    STRV_EACH (variable, LIST("CARGO_HOME", "GOPATH", "GOBIN")) {
        const char *folder = json_text_at(plan->environment, variable);
        const struct mount *cover = folder ? mounts_covering(&plan->mounts, folder) : NULL;
        if (!cover || !(cover->flags & MOUNT_WRITABLE) || (cover->flags & MOUNT_SCRATCH))
            json_object_del(plan->environment, variable);
    }
    return 0;
}
