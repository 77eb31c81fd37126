/* Cleaned copies of the settings of package and version managers. Only known keys come in. */
#include "common/endpoint.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/home/home.h"
#include "scrubber/settings/clean.h"

#include <stdlib.h>
#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const npm_keys[] = {
    "registry",
    "@*:registry",
    "audit",
    "audit-level",
    "auto-install-peers",
    "before",
    "color",
    "engine-strict",
    "fetch-*",
    "fund",
    "ignore-scripts",
    "init-author-*",
    "init-license",
    "legacy-peer-deps",
    "loglevel",
    "min-release-age",
    "minimum-release-age",
    "node-linker",
    "package-lock",
    "prefer-offline",
    "progress",
    "save",
    "save-exact",
    "save-prefix",
    "shamefully-hoist",
    "strict-peer-dependencies",
    "update-notifier",
    NULL,
};
static const char *const pip_keys[] = {
    "*.index-url",
    "*.index_url",
    "*.extra-index-url",
    "*.extra_index_url",
    "*.find-links",
    "*.trusted-host",
    "*.timeout",
    "*.retries",
    "*.disable-pip-version-check",
    "*.no-cache-dir",
    "*.only-binary",
    "*.prefer-binary",
    "*.require-hashes",
    "*.require-virtualenv",
    "*.break-system-packages",
    "*.progress-bar",
    NULL,
};
static const char *const uv_keys[] = {"index-url",
                                      "extra-index-url",
                                      "index.name",
                                      "index.url",
                                      "index.default",
                                      "index.explicit",
                                      "pip.index-url",
                                      "exclude-newer",
                                      "link-mode",
                                      "native-tls",
                                      "python-downloads",
                                      "python-preference",
                                      NULL};
static const char *const cargo_keys[] = {
    "alias.*",
    "build.incremental",
    "build.jobs",
    "build.rustflags",
    "build.rustdocflags",
    "build.target",
    "cargo-new.vcs",
    "http.timeout",
    "http.multiplexing",
    "net.offline",
    "net.retry",
    "profile.*",
    "registries.*.index",
    "registries.*.protocol",
    "registry.default",
    "resolver.*",
    "source.*.directory",
    "source.*.local-registry",
    "source.*.registry",
    "source.*.replace-with",
    "target.*.linker",
    "target.*.rustflags",
    "term.*",
    NULL,
};
static const char *const go_keys[] = {"GOFLAGS", "GONOPROXY",   "GONOSUMDB",   "GOPRIVATE", "GOPROXY",
                                      "GOSUMDB", "GOTOOLCHAIN", "CGO_ENABLED", NULL};

static const struct tool {
    const char *in_home;
    const char *const *sources; /* The first that exists counts. "$NAME" starts at a variable's path. */
    const char *const *keys;
    const char *registry;
    const char *const *variables; /* These name registries too. */
} tools[] = {
    {".npmrc", LIST("$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig", "~/.npmrc"), npm_keys, "npm",
     LIST("NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY")},
    {".config/pip/pip.conf",
     LIST("$PIP_CONFIG_FILE", "$XDG_CONFIG_HOME/pip/pip.conf", "~/.config/pip/pip.conf"), pip_keys, "pypi",
     LIST("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX")},
    {".cargo/config.toml",
     LIST("$CARGO_HOME/config.toml", "$CARGO_HOME/config", "~/.cargo/config.toml", "~/.cargo/config"),
     cargo_keys, "cargo", NULL},
    /* pip merges these two with the one above. */
    {".pip/pip.conf", LIST("~/.pip/pip.conf"), pip_keys, "pypi", NULL},
    {"/etc/pip.conf", LIST("/etc/pip.conf"), pip_keys, "pypi", NULL},
    {".config/uv/uv.toml", LIST("$XDG_CONFIG_HOME/uv/uv.toml", "~/.config/uv/uv.toml"), uv_keys, "pypi",
     NULL},
    {".config/go/env", LIST("$GOENV", "$XDG_CONFIG_HOME/go/env", "~/.config/go/env"), go_keys, "go",
     LIST("GOPROXY")},
    {".config/mise/config.toml", LIST("$XDG_CONFIG_HOME/mise/config.toml", "~/.config/mise/config.toml"),
     LIST("tools.*"), NULL, NULL},
    {".tool-versions", LIST("~/.tool-versions"), LIST("*"), NULL, NULL},
};
/* The first ones are always put in place, so that no file which a sandbox left there steers a later install.
 */
#define TOOLS_ALWAYS 3

void home_note_registries(struct plan *plan, const char *kind, const char *text)
{
    for (const char *at = text; (at = strstr(at, "http")); at++) {
        AUTO_FREE char *url = xstrndup(at, strcspn(at, " \t\r\n\"',|"));
        struct endpoint host;
        const char *path = NULL;
        if (endpoint_from_url(url, &host, &path) == 0 && !host.is_address &&
            !text_equal(host.host, "localhost"))
            json_list_add(json_list_made(json_object_made(plan->home, "registries"), kind),
                          endpoint_format_pattern(&host).text);
    }
}

static char *source_path(const char *source)
{
    if (source[0] != '$')
        return path_absolute(source, "/");
    AUTO_FREE char *name = xstrndup(source + 1, strcspn(source + 1, "/"));
    const char *base = getenv(name);
    return base ? xasprintf("%s%s", base, source + 1 + strlen(name)) : NULL;
}

static char *cleaned_settings(const struct plan *plan, const struct tool *tool)
{
    STRV_EACH (source, tool->sources) {
        AUTO_FREE char *path = source_path(source);
        AUTO_BUF struct buf text = BUF(SETTINGS_MAX);
        if (home_read_host_file(plan, path, &text))
            return clean_lines_keeping(buf_text(&text), tool->keys);
    }
    return NULL;
}

int plan_tool_settings(struct plan *plan, UNUSED struct error *error)
{
    for (const struct tool *tool = tools; tool < tools + ARRAY_SIZE(tools); tool++) {
        AUTO_FREE char *text = cleaned_settings(plan, tool);
        if (text && tool->in_home[0] == '/')
            mounts_add_file(&plan->mounts, tool->in_home, text, strlen(text), "settings, cleaned");
        else if (text || tool < tools + TOOLS_ALWAYS)
            home_add_setting(plan, tool->in_home, text ? text : "");
        if (text && tool->registry)
            home_note_registries(plan, tool->registry, text);
        for (const char *const *name = tool->variables; name && *name; name++)
            home_note_registries(plan, tool->registry, json_text_or(plan->environment, *name, ""));
    }
    /* So that cargo's git dependencies use the run's helper and its rewritten remotes. */
    plan_set_variable(plan, "CARGO_NET_GIT_FETCH_WITH_CLI", "true");
    return 0;
}
