#include "scrubber/git/user_config.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/plan/written.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INCLUDE_DEPTH_MAX 10

static bool read_trusted(const char *path, const char *workspace, struct buf *text)
{
    json_auto_t *also = json_pack("[o*]", json_bytes(workspace));
    return path[0] == '/' && access(path, R_OK) == 0 && !reached_through_written(path, also) &&
           read_file(AT_FDCWD, path, text) == 0;
}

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

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static void add_file(json_t *config, const struct workspace *workspace, const char *path, int depth)
{
    AUTO_BUF struct buf text = BUF(GIT_CONFIG_MAX);
    struct error ignored;
    if (depth > INCLUDE_DEPTH_MAX || !read_trusted(path, workspace->root, &text))
        return;
    json_auto_t *entries = git_config_parse(buf_text(&text), text.len, &ignored);
    AUTO_FREE char *folder = path_parent(path);
    JSON_EACH (entry, entries) {
        AUTO_FREE char *included = is_included(workspace, entry, folder)
                                       ? path_absolute(json_text_or(entry, "value", ""), folder)
                                       : NULL;
        if (included)
            add_file(config, workspace, included, depth + 1);
        else
            json_array_append(config, entry);
    }
}

json_t *git_user_config(const struct workspace *workspace)
{
    json_t *config = json_array();
    const char *system = getenv("GIT_CONFIG_SYSTEM");
    const char *global = getenv("GIT_CONFIG_GLOBAL");
    AUTO_FREE char *xdg = xdg_folder("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *in_xdg = path_join(xdg, "git/config");
    AUTO_FREE char *in_home = path_join(home_folder(), ".gitconfig");
    if (!git_value_is_true(getenv("GIT_CONFIG_NOSYSTEM")))
        add_file(config, workspace, system ? system : "/etc/gitconfig", 0);
    if (!global)
        add_file(config, workspace, in_xdg, 0);
    add_file(config, workspace, global ? global : in_home, 0);
    return config;
}

static bool host_patterns_match(char *patterns, const char *alias)
{
    bool matched = false;
    char *rest = NULL;
    for (char *word = strtok_r(patterns, " \t\r\"", &rest); word; word = strtok_r(NULL, " \t\r\"", &rest)) {
        if (word[0] == '!' && fnmatch(word + 1, alias, FNM_CASEFOLD) == 0)
            return false;
        matched = matched || fnmatch(word, alias, FNM_CASEFOLD) == 0;
    }
    return matched;
}

/* Of ssh_config, this reads Host, HostName and Include. As there, the first value counts. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded. */
static char *find_host_name(const char *pattern, const char *alias, int depth)
{
    AUTO_FREE char *ssh = path_join(home_folder(), ".ssh");
    AUTO_FREE char *whole = path_absolute(pattern, ssh);
    glob_t files;
    if (depth > INCLUDE_DEPTH_MAX || glob(whole, 0, NULL, &files) != 0)
        return NULL;
    char *found = NULL;
    for (size_t i = 0; !found && i < files.gl_pathc; i++) {
        AUTO_BUF struct buf text = BUF(MIB);
        bool applies = true;
        for (char *rest = read_trusted(files.gl_pathv[i], NULL, &text) ? text.data : NULL; rest && !found;) {
            char *value = strsep(&rest, "\n");
            value += strspn(value, " \t");
            const char *keyword = strsep(&value, " \t=");
            if (!value)
                continue;
            value += strspn(value, " \t=\"");
            if (strcasecmp(keyword, "host") == 0 || strcasecmp(keyword, "match") == 0)
                applies = strcasecmp(keyword, "host") == 0 && host_patterns_match(value, alias);
            value[strcspn(value, " \t\r\"")] = '\0';
            if (applies && strcasecmp(keyword, "hostname") == 0)
                found = xstrdup(value);
            else if (applies && strcasecmp(keyword, "include") == 0)
                found = find_host_name(value, alias, depth + 1);
        }
    }
    globfree(&files);
    return found;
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
    AUTO_FREE char *named = find_host_name("config", alias, 0);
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
