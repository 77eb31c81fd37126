/* `stint init git`: has the user's own git ask the standing broker. */
#include "common/path.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/git/config.h"
#include "scrubber/plan/written.h"
#include "scrubber/setup/edit.h"
#include "scrubber/setup/setup.h"
#include "scrubber/standing.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "init git [--socket PATH] [HOST[/OWNER]...] | --undo",
    .about =
        "Has your own git, outside any sandbox, borrow from `stint broker`: for each HOST or OWNER named, or "
        "else\nfor each forge that has a grant with \"deliver: token\". Other addresses keep their "
        "helpers.\n\n"
        "Examples: stint init git\n"
        "          stint init git github.com/acme",
    .options = (const struct option_spec[]){OPTION_SOCKET, OPTION_UNDO, OPTION_CONFIG, {0}},
};

static char *xdg_config(void)
{
    AUTO_FREE char *folder = xdg_folder("XDG_CONFIG_HOME", ".config");
    return path_join(folder, "git/config");
}

/* The one that `git config --global` writes, which is also the last that git reads. */
static char *global_config(void)
{
    const char *named = getenv("GIT_CONFIG_GLOBAL");
    AUTO_FREE char *in_home = path_join(home_folder(), ".gitconfig");
    AUTO_FREE char *in_xdg = xdg_config();
    if (named && named[0] == '/')
        return xstrdup(named);
    return access(in_home, F_OK) < 0 && access(in_xdg, F_OK) == 0 ? TAKE(in_xdg) : TAKE(in_home);
}

static json_t *served_hosts(const json_t *policy)
{
    json_t *hosts = json_array();
    JSON_EACH (grant, json_object_get(policy, "grants")) {
        const char *host =
            provider_forge_host(policy_get(policy, "providers", json_text_at(grant, "provider")));
        if (host && grant_may_stand(grant))
            json_list_add(hosts, host);
    }
    return hosts;
}

static json_t *choose_places(const json_t *policy, char **words, struct error *error)
{
    json_auto_t *hosts = served_hosts(policy);
    json_auto_t *places = words[0] ? json_array() : json_incref(hosts);
    if (json_array_size(hosts) == 0) {
        error_set(error, NOTHING_STANDS);
        return NULL;
    }
    for (char **word = words; *word; word++) {
        const char *place = text_after(*word, "https://") ? text_after(*word, "https://") : *word;
        AUTO_FREE char *host = xstrndup(place, strcspn(place, "/"));
        text_lower(host);
        if (!text_made_of(place, TEXT_ALNUM "._-:/") || !json_list_has(hosts, host)) {
            error_set(error,
                      "%.100s is on no forge that has a grant with \"deliver: token\"; write HOST/OWNER",
                      place);
            return NULL;
        }
        json_list_add(places, place);
    }
    return TAKE(places);
}

static char *helper_command(const char *socket, struct error *error)
{
    AUTO_FREE char *helper = program_path("git-credential-stint", error);
    if (!helper)
        return NULL;
    if (reached_through_written(helper, NULL)) {
        error_set(error, "a sandbox has been able to write %s; install stint elsewhere, and run that one",
                  helper);
        return NULL;
    }
    AUTO_FREE char *program = shell_quoted(helper);
    AUTO_FREE char *address = shell_quoted(socket);
    return xasprintf("%s%s --socket %s", program[0] == '/' ? "" : "!", program, address);
}

static int install(const json_t *options, char **words, struct error *error)
{
    json_auto_t *policy = policy_load(option_value(options, "config"), error);
    json_auto_t *places = policy ? choose_places(policy, words, error) : NULL;
    AUTO_FREE char *socket = standing_socket_path(options);
    AUTO_FREE char *command = places ? helper_command(socket, error) : NULL;
    if (!command)
        return -1;
    json_auto_t *config = json_array();
    JSON_EACH (place, places) {
        AUTO_FREE char *url = xasprintf("https://%s", json_string_value(place));
        /* The empty value drops the helpers named before, which would answer first, and store the token. */
        git_config_add(config, "credential", url, "helper", "");
        git_config_add(config, "credential", url, "helper", command);
        git_config_add(config, "credential", url, "useHttpPath", "true");
    }
    AUTO_BUF struct buf lines = BUF(GIT_CONFIG_MAX);
    AUTO_FREE char *path = global_config();
    if (git_config_write(config, &lines) < 0)
        return fail(error, "that is too many addresses");
    if (edit_block(path, "git", buf_text(&lines), error) < 0)
        return -1;

    JSON_EACH (place, places)
        command_print("git now asks the broker for https://%s", json_string_value(place));
    AUTO_FREE char *word = shell_quoted(socket);
    if (option_value(options, "socket") || !getenv("XDG_RUNTIME_DIR"))
        command_print("Next: stint broker --socket %s", word);
    else
        command_print("Next: systemctl --user enable --now stint-broker.socket    (or run `stint broker`)");
    return 0;
}

static int uninstall(struct error *error)
{
    /* git's choice between its two files may have changed since. */
    AUTO_FREE char *global = global_config();
    AUTO_FREE char *in_xdg = xdg_config();
    int first = edit_block(global, "git", NULL, error);
    int second = first < 0 ? -1 : edit_block(in_xdg, "git", NULL, error);
    if (first == 0 && second == 0)
        command_print("git was not set up.");
    return second < 0 ? -1 : 0;
}

int init_git(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    bool undo = json_flag_at(options, "undo");
    if (undo && argv[0])
        options_misuse(&help, "--undo takes no address");
    struct error error;
    return command_finish(undo ? uninstall(&error) : install(options, argv, &error), &error);
}
