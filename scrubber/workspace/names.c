#include "scrubber/workspace/names.h"

#include "common/path.h"
#include "common/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

const char *const skipped_folders[] = {
    "node_modules",  ".pnpm-store", ".next",       ".nuxt",       ".turbo",        ".venv", "venv",
    "site-packages", "__pycache__", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".tox",  ".nox",
    ".gradle",       ".cache",      "target",      "build",       "dist",          NULL};

/* In these lists, one "*" may stand first or last. */
static const char *const secret_files[] = {".env*",
                                           "*.env",
                                           ".dev.vars*",
                                           ".flaskenv",
                                           ".netrc",
                                           ".git-credentials",
                                           ".pgpass",
                                           ".pypirc",
                                           ".vault-token",
                                           ".vault_pass*",
                                           ".s3cfg",
                                           ".secrets",
                                           "*.tfstate",
                                           "*.tfstate.backup",
                                           "terraform.tfstate*",
                                           "*.tfvars",
                                           "*.tfvars.json",
                                           "kubeconfig*",
                                           "*.kubeconfig",
                                           "gha-creds-*",
                                           "credentials.json",
                                           ".credentials.json",
                                           "*.p12",
                                           "*.pfx",
                                           "*.jks",
                                           "*.keystore",
                                           "*.ppk",
                                           "*.kdbx",
                                           "*.p8",
                                           "*.key",
                                           NULL};
static const char *const secret_folders[] = {".terraform", ".aws",   ".azure",   ".kube",
                                             ".ssh",       ".gnupg", ".secrets", NULL};
static const char *const templates[] = {"*.example", "*.sample", "*.template", "*.dist", "*.pub", NULL};
static const char *const maybe_keys[] = {
    "*.pem", "id_*", "*.asc", "service-account*", "service_account*", "client_secret*", NULL};
static const char *const with_logins[] = {
    ".npmrc",          ".yarnrc",   ".yarnrc.yml",         "nuget.config",     "NuGet.Config",
    "NuGet.config",    "auth.json", "gradle.properties",   "local.properties", "pip.conf",
    ".mcp.json",       "mcp.json",  "settings.local.json", ".gitmodules",      "mise.local.toml",
    ".aider.conf.yml", NULL};
static const char *const settings_folders[] = {"/.bundle/", "/.vscode/", "/.idea/",   "/.claude/", "/.codex/",
                                               "/.cursor/", "/.gemini/", "/.docker/", "/.cargo/",  NULL};
static const char *const settings_files[] = {"config", "credentials", "*.json", "*.toml", "*.xml", NULL};

static const char *const auto_run[] = {".vscode",
                                       ".idea",
                                       ".zed",
                                       ".devcontainer",
                                       ".devcontainer.json",
                                       "*.code-workspace",
                                       ".nvim.lua",
                                       ".nvimrc",
                                       ".exrc",
                                       ".dir-locals.el",
                                       ".claude",
                                       ".codex",
                                       ".agents",
                                       ".cursor",
                                       ".gemini",
                                       ".windsurf",
                                       ".mcp.json",
                                       ".aider.conf.yml",
                                       "opencode.json",
                                       ".husky",
                                       ".githooks",
                                       ".pre-commit-config.yaml",
                                       "lefthook.yml",
                                       "lefthook.yaml",
                                       ".lefthook.yml",
                                       "lefthook-local.yml",
                                       ".lefthook-local.yml",
                                       ".envrc",
                                       "mise.toml",
                                       ".mise.toml",
                                       "mise.local.toml",
                                       ".mise.local.toml",
                                       NULL};

/* Most names fail at one of the single characters that are compared first. */
static bool listed(const char *name, const char *const *list)
{
    const char *dot = strchr(name, '.');
    bool several = dot && strchr(dot + 1, '.');
    STRV_EACH (item, list) {
        if (item[0] == '*') {
            if (dot && (several || dot[1] == item[2]) && text_ends_with(name, item + 1))
                return true;
        } else if (item[0] == name[0] && item[1] == name[1]) {
            size_t len = strcspn(item, "*");
            if (strncmp(name, item, item[len] ? len : len + 1) == 0)
                return true;
        }
    }
    return false;
}

static bool in_settings_folder(const char *path)
{
    const char *dot = NULL;
    for (const char *at = path; (at = strstr(at, "/.")); at++)
        dot = at;
    STRV_EACH (folder, settings_folders)
        if (dot && text_after(dot, folder))
            return !text_after(dot, "/.claude/worktrees/");
    return false;
}

enum name_class name_class_of(const char *path, const char *name, bool folder)
{
    if (folder)
        return listed(name, secret_folders) ? NAME_SECRET : NAME_PLAIN;
    if (listed(name, secret_files))
        return listed(name, templates) ? NAME_PLAIN : NAME_SECRET;
    if (listed(name, maybe_keys))
        return NAME_MAYBE_KEY;
    return listed(name, with_logins) || (listed(name, settings_files) && in_settings_folder(path))
               ? NAME_WITH_LOGINS
               : NAME_PLAIN;
}

bool name_is_skipped(const char *name)
{
    return listed(name, skipped_folders);
}

bool name_runs_unasked(const char *path, const char *name)
{
    return listed(name, auto_run) || (name[0] == 'h' && text_ends_with(path, "/.github/hooks"));
}

bool path_has_part(const char *path, bool (*test)(const char *name))
{
    char part[NAME_MAX + 1];
    for (const char *at = path; *(at += strspn(at, "/")); at += strcspn(at, "/"))
        if (text_copy(part, sizeof(part), at, strcspn(at, "/")) == 0 && test(part))
            return true;
    return false;
}

bool pattern_has_part(const char *pattern, const char *name)
{
    for (const char *at = pattern; *(at += strspn(at, "/")); at += strcspn(at, "/"))
        if (path_below(at, name))
            return true;
    return false;
}

/* One part of the pattern against one of the path. "**" stands for any number of parts. */
static bool parts_match(const char *pattern, const char *path)
{
    char wanted[NAME_MAX + 1];
    char part[NAME_MAX + 1];
    pattern += strspn(pattern, "/");
    path += strspn(path, "/");
    size_t wanted_len = strcspn(pattern, "/");
    size_t len = strcspn(path, "/");
    if (wanted_len == 0)
        return true;
    if (text_copy(wanted, sizeof(wanted), pattern, wanted_len) < 0 ||
        text_copy(part, sizeof(part), path, len) < 0)
        return false;
    if (text_equal(wanted, "**"))
        return parts_match(pattern + wanted_len, path) || (len > 0 && parts_match(pattern, path + len));
    return len > 0 && fnmatch(wanted, part, 0) == 0 && parts_match(pattern + wanted_len, path + len);
}

bool pattern_hides(const char *pattern, const char *path)
{
    if (pattern[0] == '/' || text_after(pattern, "./"))
        return parts_match(pattern + 1, path);
    for (const char *at = path; at; at = strchr(at + 1, '/'))
        if (parts_match(pattern, at))
            return true;
    return false;
}
