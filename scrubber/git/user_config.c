#include "scrubber/git/user_config.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/git/ssh_alias.h"
#include "scrubber/plan/written.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool git_dir_matches(const struct workspace *workspace, const char *pattern, const char *folder,
                            int flags)
{
    AUTO_FREE char *home = path_resolved(home_folder());
    const char *base = text_after(pattern, "~/") ? home : text_after(pattern, "./") ? folder : NULL;
    AUTO_FREE char *whole = xasprintf("%s%s%s",
                                      base                ? base
                                      : pattern[0] == '/' ? ""
                                                          : "*/",
                                      pattern + (base != NULL), text_ends_with(pattern, "/") ? "*" : "");
    return workspace->git_dir && fnmatch(whole, workspace->git_dir, flags) == 0;
}

static bool is_included(const struct workspace *workspace, const json_t *entry, const char *folder)
{
    const char *condition = json_text_or(entry, "subsection", "");
    if (git_entry_is(entry, "include", NULL, "path"))
        return true;
    if (!git_entry_is(entry, "includeif", condition, "path"))
        return false;
    if (text_after(condition, "gitdir/i:"))
        return git_dir_matches(workspace, text_after(condition, "gitdir/i:"), folder, FNM_CASEFOLD);
    if (text_after(condition, "gitdir:"))
        return git_dir_matches(workspace, text_after(condition, "gitdir:"), folder, 0);

    struct error ignored;
    const char *pattern = text_after(condition, "hasconfig:remote.*.url:");
    AUTO_FREE char *path =
        pattern && workspace->common_dir ? path_join(workspace->common_dir, "config") : NULL;
    json_auto_t *own = path ? git_config_read(AT_FDCWD, path, &ignored) : NULL;
    JSON_EACH (setting, own)
        if (git_entry_is(setting, "remote", json_text_at(setting, "subsection"), "url") &&
            fnmatch(pattern, json_text_or(setting, "value", ""), 0) == 0)
            return true;
    return false;
}

/* The limits are on all the files together. */
struct gathering {
    const struct workspace *workspace;
    json_t *config;
    size_t bytes, entries;
    int includes;
};

/* Fails only at a limit. A file that is unreadable or no config adds nothing. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static int add_file(struct gathering *all, const char *path, int depth, struct error *error)
{
    json_auto_t *also = json_pack("[o*]", json_bytes(all->workspace->root));
    AUTO_BUF struct buf text = BUF(GIT_CONFIG_MAX - all->bytes);
    if (path[0] != '/' || access(path, R_OK) < 0 || reached_through_written(path, also) ||
        (read_file(AT_FDCWD, path, &text) < 0 && !text.full))
        return 0;
    if (text.full)
        return fail(error, "with %s, your git config is over %zu MiB; shorten it", path,
                    GIT_CONFIG_MAX / MIB);
    if (depth > GIT_INCLUDE_DEPTH_MAX || (depth > 0 && ++all->includes > GIT_INCLUDES_MAX))
        return fail(error,
                    "with %s, your git config's includes are over %d levels or %d files; look for a loop, "
                    "or join some",
                    path, GIT_INCLUDE_DEPTH_MAX, GIT_INCLUDES_MAX);

    json_auto_t *entries = git_config_parse(buf_text(&text), text.len, error);
    all->bytes += text.len;
    all->entries += json_array_size(entries);
    if ((!entries && errno == EFBIG) || all->entries > GIT_CONFIG_ENTRIES_MAX)
        return fail(error, "with %s, your git config has over %d settings; shorten it", path,
                    GIT_CONFIG_ENTRIES_MAX);
    AUTO_FREE char *folder = path_parent(path);
    JSON_EACH (entry, entries) {
        AUTO_FREE char *included = is_included(all->workspace, entry, folder)
                                       ? path_absolute(json_text_or(entry, "value", ""), folder)
                                       : NULL;
        if (!included)
            json_array_append(all->config, entry);
        else if (add_file(all, included, depth + 1, error) < 0)
            return -1;
    }
    return 0;
}

json_t *git_user_config(const struct workspace *workspace, struct error *error)
{
    json_auto_t *config = json_array();
    struct gathering all = {.workspace = workspace, .config = config};
    const char *system = getenv("GIT_CONFIG_SYSTEM");
    const char *global = getenv("GIT_CONFIG_GLOBAL");
    AUTO_FREE char *xdg = xdg_folder("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *in_xdg = path_join(xdg, "git/config");
    AUTO_FREE char *in_home = path_join(home_folder(), ".gitconfig");
    if ((!git_value_is_true(getenv("GIT_CONFIG_NOSYSTEM")) &&
         add_file(&all, system ? system : "/etc/gitconfig", 0, error) < 0) ||
        (!global && add_file(&all, in_xdg, 0, error) < 0) ||
        add_file(&all, global ? global : in_home, 0, error) < 0) {
        errno = EFBIG;
        return NULL;
    }
    return TAKE(config);
}

char *git_url_by_https(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    if (scheme_end && !text_after(url, "ssh://") && !text_after(url, "git+ssh://"))
        return NULL;
    const char *start = scheme_end ? scheme_end + strlen("://") : url;
    const char *end = start + strcspn(start, scheme_end ? "/" : ":/");
    if (!scheme_end && *end != ':')
        return NULL;
    const char *at = memrchr(start, '@', (size_t)(end - start));
    start = at ? at + 1 : start;

    AUTO_FREE char *alias = xstrndup(start, strcspn(start, ":/"));
    AUTO_FREE char *named = ssh_host_name(alias);
    const char *host = named ? named : alias;
    /* GitHub's way of taking SSH on port 443. */
    if (text_equal(host, "ssh." REPO_DEFAULT_HOST))
        host = REPO_DEFAULT_HOST;
    struct endpoint valid;
    end += *end != '\0';
    return endpoint_parse(host, strlen(host), &valid) < 0
               ? NULL
               : xasprintf("https://%s/%s", valid.host, end + (*end == '/'));
}
