/* `stint scan`: the authority that a command would inherit here if it were not wrapped. */
#include "common/io.h"
#include "common/path.h"
#include "common/progress.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/commands/known_places.h"
#include "scrubber/git/remote.h"
#include "scrubber/plan/harmless.h"
#include "scrubber/plan/plan.h"
#include "scrubber/settings/clean.h"
#include "scrubber/setup/shims.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "scan [--json]",
    .about =
        "Lists the credentials that a command started here without stint would inherit: names and "
        "places, never values.\n"
        "It also lists the agents that still start unwrapped. It knows only the usual ones, and connects to "
        "nothing.\nIt exits with 1 if it finds any.\n\n"
        "Example: stint scan --json",
    .options = (const struct option_spec[]){OPTION_JSON, OPTION_CONFIG, {0}},
};

static void found(json_t *findings, const char *kind, const char *name, const char *what)
{
    json_t *finding = json_pack("{ss so ss}", "kind", kind, "name", json_printable(name), "what", what);
    JSON_EACH (earlier, findings) {
        if (json_equal(json_object_get(earlier, "name"), json_object_get(finding, "name"))) {
            json_decref(finding);
            return;
        }
    }
    json_array_append_new(findings, finding);
}

static void scan_variables(json_t *findings)
{
    for (char **variable = environ; variable && *variable; variable++) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        const char *value = is_variable_name(name) && !text_holds_secret(name) ? getenv(name) : NULL;
        if (!value || !value[0] || variable_is_harmless(name, value) ||
            text_in(name, (const char *const[]){"PWD", "OLDPWD", NULL}))
            continue;
        if (text_matches_any(name, known_pointer_variables))
            found(findings, "variable", name, "leads to credentials");
        else if (text_holds_secret(value))
            found(findings, "variable", name, "holds a token, a key or a password");
        else if (name_suggests_secret(name) || text_matches_any(name, known_secret_variables))
            found(findings, "variable", name, "is named like a secret");
    }
}

static bool file_holds_login(const char *path)
{
    AUTO_BUF struct buf text = BUF(SETTINGS_MAX);
    (void)read_file(AT_FDCWD, path, &text);
    for (char *rest = text.data; rest;) {
        char *line = strsep(&rest, "\n");
        const char *value = line + strcspn(line, "=:>");
        AUTO_FREE char *name = xstrndup(line, (size_t)(value - line));
        name[strspn(name, " \t\"") + strcspn(name + strspn(name, " \t\""), "\"")] = '\0';
        for (size_t len = strlen(name); len > 0 && name[len - 1] == ' ';)
            name[--len] = '\0';
        if (text_reveals_secret(line) ||
            (value[0] && value[1] && name_suggests_secret(name) && !value_is_reference(value + 1)))
            return true;
    }
    return false;
}

static void scan_place(json_t *findings, const struct known_place *place, const char *kind)
{
    AUTO_FREE char *runtime = xasprintf("/run/user/%u", getuid());
    AUTO_FREE char *config = xdg_folder("XDG_CONFIG_HOME", ".config");
    const char *in_runtime = text_after(place->pattern, "$R/");
    const char *in_config = text_after(place->pattern, "~/.config/");
    AUTO_FREE char *pattern =
        in_runtime  ? path_join(getenv("XDG_RUNTIME_DIR") ? getenv("XDG_RUNTIME_DIR") : runtime, in_runtime)
        : in_config ? path_join(config, in_config)
                    : path_absolute(place->pattern, "/");
    glob_t paths;
    if (glob(pattern, GLOB_BRACE, NULL, &paths) != 0)
        return;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        const char *path = paths.gl_pathv[i];
        struct stat st;
        if (stat(path, &st) < 0 || access(path, S_ISSOCK(st.st_mode) ? W_OK : R_OK) < 0)
            continue;
        AUTO_LISTING DIR *listing = S_ISDIR(st.st_mode) ? opendir(path) : NULL;
        if (S_ISSOCK(st.st_mode))
            found(findings, "socket", path, place->what);
        else if (place->by_content ? file_holds_login(path)
                 : listing         ? next_entry(listing) != NULL
                                   : st.st_size > 0)
            found(findings, kind, path, place->what);
    }
    globfree(&paths);
}

static void scan_process(json_t *findings)
{
    const char *agent = getenv("SSH_AUTH_SOCK");
    struct stat st;
    if (agent && stat(agent, &st) == 0 && S_ISSOCK(st.st_mode))
        found(findings, "socket", agent, "SSH agent");

    AUTO_LISTING DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry = NULL; descriptors && (entry = next_entry(descriptors));) {
        char target[PATH_MAX] = {0};
        long fd = strtol(entry->d_name, NULL, 10);
        AUTO_FREE char *name =
            fd > STDERR_FILENO && fd != dirfd(descriptors) &&
                    readlinkat(dirfd(descriptors), entry->d_name, target, sizeof(target) - 1) > 0
                ? xasprintf("%ld (%s)", fd, target)
                : NULL;
        if (name)
            found(findings, "descriptor", name, "left open by the caller");
    }

    AUTO_BUF struct buf keys = BUF(MIB);
    (void)read_file(AT_FDCWD, "/proc/keys", &keys);
    if (strstr(buf_text(&keys), " user ") || strstr(buf_text(&keys), " big_key "))
        found(findings, "keyring", "/proc/keys", "keys in the kernel's keyrings");
}

static void scan_agents(json_t *findings)
{
    /* These start a copy of their own, and not the one on PATH. */
    static const struct known_place bundled = {
        "~/.{vscode,vscode-insiders,vscode-oss,vscode-server,cursor,cursor-server,windsurf}/extensions/"
        "{anthropic.claude-code,openai.chatgpt,google.geminicodeassist}-*",
        "an editor's own agent, which no shim wraps", false};
    struct error error;
    json_auto_t *agents = installed_agents(&error);
    if (!agents)
        say("agents were not looked for: %s", error.text);
    const char *name = NULL;
    json_t *profile = NULL;
    json_object_foreach (agents, name, profile) {
        AUTO_FREE char *program = path_search(name, getenv("PATH"));
        if (program && !is_shim(program))
            found(findings, "agent", program, "starts unwrapped; `stint init shell` wraps it");
    }
    scan_place(findings, &bundled, "agent");
}

static void scan_workspace(json_t *findings, json_t *options)
{
    CLEANUP(plan_clear) struct plan plan = {0};
    struct error error;
    if (plan_make(&plan, json_incref(options), (char *[]){NULL}, &error) < 0)
        say("this folder was not scanned as a workspace: %s", error.text);
    JSON_EACH (hidden, plan.hidden) {
        AUTO_FREE char *path = path_join(plan.workspace.root, json_string_value(hidden));
        found(findings, "file", path, "a secret in the workspace");
    }
    AUTO_FREE char *config =
        plan.workspace.common_dir ? path_join(plan.workspace.common_dir, "config") : NULL;
    if (config && file_holds_login(config))
        found(findings, "file", config, "a login in git's settings");
}

int command_scan(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (argv[0])
        options_misuse(&help, "it takes only options");
    json_auto_t *findings = json_array();
    bool began = progress_begin("looking for credentials");
    scan_variables(findings);
    scan_process(findings);
    for (const struct known_place *place = known_places; place->pattern; place++)
        scan_place(findings, place, "file");
    /* Before the plan, which takes the shims out of PATH. */
    scan_agents(findings);
    scan_workspace(findings, options);
    progress_end(&began);

    size_t count = json_array_size(findings);
    if (json_flag_at(options, "json"))
        command_print_json(findings);
    JSON_EACH (finding, json_flag_at(options, "json") ? NULL : findings)
        command_print("%-10s %-52s %s", json_text_at(finding, "kind"), json_text_at(finding, "name"),
                      json_text_at(finding, "what"));
    int status = command_finish(count > 0, NULL);
    say("%zu found; an unwrapped command also gets the rest of your home, and the whole network", count);
    return status;
}
