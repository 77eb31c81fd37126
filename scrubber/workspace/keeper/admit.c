#include "scrubber/workspace/keeper/admit.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/workspace/names.h"

#include <errno.h>
#include <string.h>

#define STATE_MAX (16 * MIB)

/* As SECTION.NAME, whatever the subsection. */
static const char *const anywhere[] = {"branch.merge",
                                       "branch.rebase",
                                       "branch.description",
                                       "branch.vscode-merge-base",
                                       "branch.gh-merge-base",
                                       "pull.rebase",
                                       "pull.ff",
                                       "push.autosetupremote",
                                       "rerere.enabled",
                                       "submodule.active",
                                       NULL};
static const char *const naming_a_remote[] = {"branch.remote", "branch.pushremote", "remote.pushdefault",
                                              NULL};
static const char *const in_new_repository[] = {"core.repositoryformatversion",
                                                "core.filemode",
                                                "core.bare",
                                                "core.logallrefupdates",
                                                "core.ignorecase",
                                                "core.symlinks",
                                                "core.precomposeunicode",
                                                "core.autocrlf",
                                                "core.eol",
                                                "core.sparsecheckout*",
                                                "extensions.objectformat",
                                                "extensions.refstorage",
                                                "remote.fetch",
                                                "remote.tagopt",
                                                "remote.mirror",
                                                "remote.promisor",
                                                "remote.partialclonefilter",
                                                "user.name",
                                                "user.email",
                                                "commit.gpgsign",
                                                "tag.gpgsign",
                                                "init.defaultbranch",
                                                "push.default",
                                                "gc.auto",
                                                "advice.*",
                                                "color.*",
                                                "lfs.repositoryformatversion",
                                                NULL};
static const char *const urls[] = {"remote.url", "remote.pushurl", "submodule.url", NULL};
static const char *const strategies[] = {"ort", "recursive", "resolve", "octopus", "ours", "subtree", NULL};

/* No remote helper, and nothing that ssh could take for an option. */
static bool is_plain_url(const char *url)
{
    static const char *const forms[] = {"https://[[:alnum:]]*",
                                        "http://[[:alnum:]]*",
                                        "ssh://[[:alnum:]]*",
                                        "git@[[:alnum:]]*",
                                        "file:///*",
                                        "/*",
                                        "./*",
                                        "../*",
                                        NULL};
    return text_matches_any(url, forms) && text_made_of(url, TEXT_ALNUM "@:/._~+%-= ") &&
           !strstr(url, "::") && !strstr(url, "@-");
}

static bool is_git_name(const char *name)
{
    return strcasecmp(name, ".git") == 0;
}

static bool is_own_checkout(const struct plan *plan, const char *git_dir, const char *value)
{
    AUTO_FREE char *named = path_absolute(value, git_dir);
    AUTO_FREE char *real = path_resolved(named);
    const char *root = paths_holding(plan->survey.roots, real);
    return root && strstr(git_dir, "/modules/") && !path_has_part(path_below(real, root), is_git_name);
}

static bool admit_entry(const struct plan *plan, const json_t *entry, const char *git_dir, const json_t *host,
                        const json_t *own)
{
    AUTO_FREE char *key = xasprintf("%s.%s", json_text_at(entry, "section"), json_text_at(entry, "name"));
    const char *value = json_text_or(entry, "value", "true");
    if (text_in(key, anywhere))
        return true;
    /* Any other word would be taken for a path or a URL. */
    if (text_in(key, naming_a_remote)) {
        const char *url = git_config_get(host ? host : own, "remote", value, "url");
        return text_equal(value, ".") || (url && (host || is_plain_url(url)));
    }
    if (host)
        return false;
    return text_matches_any(key, in_new_repository) || (text_in(key, urls) && is_plain_url(value)) ||
           (text_equal(key, "core.worktree") && is_own_checkout(plan, git_dir, value));
}

json_t *admit_config(const struct plan *plan, json_t *config, const char *git_dir, const json_t *host)
{
    json_t *admitted = json_array();
    JSON_EACH (entry, config)
        if (admit_entry(plan, entry, git_dir, host, config))
            json_array_append(admitted, entry);
    return admitted;
}

static bool is_odd_part(const char *name)
{
    return name[0] == '.' && (!name[1] || text_equal(name, "..") || is_git_name(name));
}

bool admit_index_entry(const struct index_entry *entry)
{
    uint32_t mode = index_entry_mode(entry);
    const char *path = entry->path;
    if (!path[0] || path[0] == '/' || strstr(path, "//") || text_ends_with(path, "/") != (mode == S_IFDIR) ||
        path_has_part(path, is_odd_part))
        return false;
    /* `git status` runs git in each submodule, and nobody looks for repositories in these folders. */
    if (mode == GIT_MODE_LINK)
        return !path_has_part(path, name_is_skipped);
    return mode == (S_IFREG | 0644) || mode == (S_IFREG | 0755) || mode == S_IFLNK || mode == S_IFDIR;
}

size_t object_name_length(const char *text)
{
    size_t len = strspn(text, TEXT_HEX);
    return len == 40 || len == 64 ? len : 0;
}

bool admit_ref_name(const char *name)
{
    return text_after(name, "refs/") && !text_has_control(name, strlen(name)) &&
           !strpbrk(name, " ~^:?*[\\") && !strstr(name, "..") && !strstr(name, "/.") && !strstr(name, "//") &&
           !text_ends_with(name, "/");
}

bool admit_ref(const char *text, size_t len)
{
    AUTO_FREE char *line = xstrndup(text, len > 0 && text[len - 1] == '\n' ? len - 1 : len);
    if (strlen(text) != len)
        return false;
    if (text_after(line, "ref: "))
        return admit_ref_name(text_after(line, "ref: ")) || text_equal(line, "ref: refs/heads/.invalid");
    return line[0] && object_name_length(line) == strlen(line);
}

static bool is_plain_step(const char *line)
{
    static const char *const steps[] = {"pick",  "p",      "reword", "r",    "edit",  "e",     "squash",
                                        "s",     "fixup",  "f",      "drop", "d",     "break", "b",
                                        "label", "l",      "reset",  "t",    "merge", "m",     "update-ref",
                                        "u",     "revert", "noop",   "",     NULL};
    line += strspn(line, " \t\r");
    AUTO_FREE char *word = xstrndup(line, strcspn(line, " \t\r\n"));
    return word[0] == '#' || text_in(word, steps);
}

static bool options_are_plain(const char *text, size_t len)
{
    struct error ignored;
    json_auto_t *options = git_config_parse(text, len, &ignored);
    JSON_EACH (entry, options)
        if (!text_equal(json_text_at(entry, "section"), "options") ||
            (text_equal(json_text_at(entry, "name"), "strategy") &&
             !text_in(json_text_or(entry, "value", ""), strategies)))
            return false;
    return options != NULL;
}

static bool is_plain_whole(const char *name, const char *text, size_t len)
{
    AUTO_FREE char *line = xstrndup(text, text_ends_with(text, "\n") ? strlen(text) - 1 : len);
    if (text_equal(name, "strategy"))
        return !line[0] || text_in(line, strategies);
    if (text_equal(name, "opts"))
        return options_are_plain(text, len);
    /* Options of `git apply` can name a file to write. */
    if (text_equal(name, "apply-opt"))
        return !line[0] || text_made_of(line, " ");
    if (text_equal(name, "head-name"))
        return !line[0] || admit_ref_name(line) || text_equal(line, "detached HEAD");
    /* Older versions of git give this to a shell. */
    return !text_equal(name, "author-script") || !strpbrk(text, "`$");
}

bool admit_state(const char *path, const char *text, size_t len, struct buf *admitted)
{
    const char *name = path_name(path);
    if (!text_after(name, "git-rebase-todo") && !text_equal(name, "todo") && !text_equal(name, "done"))
        return is_plain_whole(name, text, len) && buf_add(admitted, text, len) == 0;
    for (const char *line = text; *line;) {
        size_t line_len = strcspn(line, "\n");
        line_len += line[line_len] == '\n';
        if (is_plain_step(line))
            buf_add(admitted, line, line_len);
        line += line_len;
    }
    return admitted->len == len;
}

bool admit_state_file(int folder, const char *name, const char *path)
{
    AUTO_BUF struct buf text = BUF(STATE_MAX);
    AUTO_BUF struct buf admitted = BUF(STATE_MAX);
    if (read_file_no_links(folder, name, &text) < 0)
        return errno == ENOENT;
    return admit_state(path, buf_text(&text), text.len, &admitted);
}
