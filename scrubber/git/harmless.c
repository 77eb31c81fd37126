#include "scrubber/git/harmless.h"

#include "common/secret_shape.h"
#include "common/text.h"
#include "scrubber/git/config.h"
#include "scrubber/settings/clean.h"

/* As SECTION.NAME, whatever the subsection. */
static const char *const shown[] = {
    "add.*",
    "advice.*",
    "alias.*",
    "am.*",
    "apply.*",
    "author.*",
    "blame.*",
    "branch.*",
    "checkout.*",
    "clean.*",
    "clone.*",
    "color.*",
    "column.*",
    "commit.*",
    "committer.*",
    "core.*",
    "diff.*",
    "difftool.*",
    "extensions.*",
    "feature.*",
    "fetch.*",
    "filter.*",
    "format.*",
    "fsck.*",
    "gc.*",
    "gitflow.*",

    "grep.*",
    "help.*",
    "hook.*",
    "http.lowspeed*",
    "http.postbuffer",
    "http.version",
    "i18n.*",
    "index.*",
    "init.defaultbranch",
    "interactive.*",
    "lfs.*",
    "log.*",
    "mailmap.*",
    "merge.*",
    "mergetool.*",
    "notes.*",
    "pack.*",
    "pager.*",
    "pretty.*",
    "protocol.*",
    "pull.*",
    "push.*",
    "rebase.*",
    "remote.*",
    "remotes.*",
    "repack.*",
    "rerere.*",
    "revert.*",
    "safe.*",
    "sequence.*",
    "sparse.*",
    "stash.*",
    "status.*",
    "submodule.*",
    "tag.*",
    "transfer.*",
    "url.insteadof",
    "url.pushinsteadof",
    "user.email",
    "user.name",
    "user.useconfigonly",
    "versionsort.*",
    "worktree.*",
    NULL,
};

/* These lead to the host's keys, helpers, daemons or proxies. */
static const char *const except[] = {
    "core.askpass",  "core.sshcommand", "core.gitproxy",          "core.fsmonitor*",
    "remote.proxy*", "*.gpgsign",       "tag.forcesignannotated", NULL};

static bool is_shown(const char *key, const char *subsection, const char *name)
{
    if (!text_matches_any(key, shown) || text_matches_any(key, except))
        return false;
    /* Inside, everything goes by HTTPS. */
    if (text_after(key, "url."))
        return subsection && (text_after(subsection, "https://") || text_after(subsection, "http://") ||
                              subsection[0] == '/');
    return text_after(key, "alias.") || !name_suggests_secret(name);
}

json_t *git_config_cleaned(const json_t *config)
{
    json_t *cleaned = json_array();
    JSON_EACH (entry, (json_t *)config) {
        const char *section = json_text_at(entry, "section");
        const char *name = json_text_at(entry, "name");
        AUTO_FREE char *key = xasprintf("%s.%s", section, name);
        AUTO_FREE char *subsection =
            json_text_at(entry, "subsection") ? text_without_logins(json_text_at(entry, "subsection")) : NULL;
        AUTO_FREE char *value =
            json_text_at(entry, "value") ? text_without_logins(json_text_at(entry, "value")) : NULL;
        if (is_shown(key, subsection, name) && !(subsection && text_holds_secret(subsection)) &&
            !(value && text_reveals_secret(value)))
            git_config_add(cleaned, section, subsection, name, value);
    }
    return cleaned;
}
