/* Sets git up inside, through files: agents drop variables whose names hold KEY, which breaks
 * GIT_CONFIG_KEY_n. */
#include "common/path.h"
#include "common/secret_shape.h"
#include "common/text.h"
#include "common/wire.h"
#include "scrubber/git/config.h"
#include "scrubber/git/harmless.h"
#include "scrubber/git/user_config.h"
#include "scrubber/home/home.h"

#include <string.h>

#define SYSTEM_CONFIG "/etc/gitconfig"

static const struct named_file {
    const char *section, *subsection, *key, *name;
    bool is_public;
} named_files[] = {
    {"core", NULL, "excludesfile", "ignore", false},
    {"core", NULL, "attributesfile", "attributes", false},
    {"commit", NULL, "template", "commit-template", false},
    {"gpg", "ssh", "allowedsignersfile", "allowed-signers", true},
};

static void add_rewrite(json_t *config, const char *base, const char *prefix)
{
    if (base && !text_holds_secret(base) && !text_holds_secret(prefix))
        git_config_add(config, "url", base, "insteadOf", prefix);
}

/* There are no SSH keys inside, and the gateway carries HTTPS. */
static void rewrite_hosts(const struct plan *plan, json_t *config)
{
    static const char *const spellings[][2] = {
        {"git@", ":"}, {"ssh://git@", "/"}, {"ssh://git@", ":22/"}, {"ssh://", "/"}, {"git://", "/"}};
    json_auto_t *hosts = json_array();
    JSON_EACH (text, plan->repos) {
        struct repo repo;
        if (repo_parse(json_string_value(text), &repo) == 0)
            json_list_add(hosts, repo.host);
    }
    json_list_add(hosts, REPO_DEFAULT_HOST);
    JSON_EACH (item, hosts) {
        const char *host = json_string_value(item);
        AUTO_FREE char *https = xasprintf("https://%s/", host);
        for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
            AUTO_FREE char *prefix =
                xasprintf("%s%.*s%s", spellings[i][0], (int)strcspn(host, ":"), host, spellings[i][1]);
            add_rewrite(config, https, prefix);
        }
    }
}

static bool is_rewritten(json_t *config, const char *prefix)
{
    JSON_EACH (entry, config)
        if (git_entry_is(entry, "url", json_text_at(entry, "subsection"), "insteadof") &&
            text_equal(json_text_at(entry, "value"), prefix))
            return true;
    return false;
}

/* The user's own spellings: host aliases, and rewrites that lead to SSH. git rewrites a URL only once. */
static void rewrite_spellings(const struct plan *plan, json_t *config)
{
    json_auto_t *aliases = json_array();
    JSON_EACH (entry, plan->git_config) {
        const char *subsection = json_text_at(entry, "subsection");
        const char *value = json_text_or(entry, "value", "");
        bool remote = git_entry_is(entry, "remote", subsection, "url") ||
                      git_entry_is(entry, "remote", subsection, "pushurl") ||
                      git_entry_is(entry, "submodule", subsection, "url");
        if (subsection && git_entry_is(entry, "url", subsection, "insteadof")) {
            AUTO_FREE char *base = git_url_by_https(subsection);
            add_rewrite(config, base, value);
        } else if (remote) {
            const char *host = strstr(value, "://") ? strstr(value, "://") + strlen("://") : value;
            AUTO_FREE char *prefix =
                xstrndup(value, (size_t)(host - value) + strcspn(host, host == value ? ":" : "/") + 1);
            AUTO_FREE char *base = git_url_by_https(prefix);
            add_rewrite(aliases, base, prefix);
        }
    }
    /* "gh:" may be a rewrite of the user's, and only look like a host. */
    JSON_EACH (alias, aliases)
        if (!is_rewritten(plan->git_config, json_text_at(alias, "value")))
            json_array_append(config, alias);
}

static void write_system_config(struct plan *plan)
{
    json_auto_t *config = json_array();
    /* The empty value drops any helper named before, which would otherwise answer first, or store the token.
     */
    git_config_add(config, "credential", NULL, "helper", "");
    /* By its path: git would run a name through a second git. */
    git_config_add(config, "credential", NULL, "helper", INSIDE_BIN "/git-credential-stint");
    git_config_add(config, "credential", NULL, "useHttpPath", "true");
    git_config_add(config, "credential", NULL, "interactive", "false");
    rewrite_hosts(plan, config);
    rewrite_spellings(plan, config);
    (void)git_config_write(
        config, &mounts_add(&plan->mounts, MOUNT_FILE, SYSTEM_CONFIG, NULL, 0, "git's settings")->content);
    /* A git that was built for another prefix looks elsewhere. */
    plan_set_variable(plan, "GIT_CONFIG_SYSTEM", SYSTEM_CONFIG);
    plan_set_variable(plan, "GIT_TERMINAL_PROMPT", "0");
}

/* Copies in a file that a setting names, or that git reads by default, and points the setting at the copy. */
static void carry_file(struct plan *plan, json_t *config, const json_t *own, const struct named_file *file)
{
    const char *named = git_config_get(own, file->section, file->subsection, file->key);
    AUTO_FREE char *xdg = xdg_folder("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *path = !named            ? xasprintf("%s/git/%s", xdg, file->name)
                           : named[0] == '~' ? path_absolute(named, "/")
                                             : xstrdup(named);
    AUTO_FREE char *in_home = path_join(".config/git", file->name);
    AUTO_BUF struct buf text = BUF(MIB);
    if ((!named && !text_equal(file->section, "core")) || !home_read_host_file(plan, path, &text))
        return;
    AUTO_FREE char *safe = file->is_public ? xstrdup(buf_text(&text)) : text_redacted(buf_text(&text));
    git_config_add(config, file->section, file->subsection, file->key, home_add_setting(plan, in_home, safe));
}

static void write_user_config(struct plan *plan)
{
    json_auto_t *own = json_array();
    JSON_EACH (entry, plan->git_config)
        if (!json_flag_at(entry, "local"))
            json_array_append(own, entry);
    json_auto_t *config = git_config_cleaned(own);
    for (size_t i = 0; i < ARRAY_SIZE(named_files); i++)
        carry_file(plan, config, own, &named_files[i]);
    /* Here too, since Gemini's shell turns the system's file off. */
    rewrite_hosts(plan, config);
    rewrite_spellings(plan, config);

    const char *hooks = git_config_get(config, "core", NULL, "hookspath");
    AUTO_FREE char *folder = hooks && (hooks[0] == '/' || hooks[0] == '~') ? path_absolute(hooks, "/") : NULL;
    if (folder)
        home_show_folder(plan, folder, "git's hooks");
    plan_git_signing(plan, config);

    AUTO_BUF struct buf text = BUF(4 * GIT_CONFIG_MAX);
    (void)git_config_write(config, &text);
    plan_set_variable(plan, "GIT_CONFIG_GLOBAL", home_add_setting(plan, ".gitconfig", buf_text(&text)));
}

int plan_git(struct plan *plan, UNUSED struct error *error)
{
    write_system_config(plan);
    write_user_config(plan);
    return 0;
}
