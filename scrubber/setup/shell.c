/* `stint init shell`: agents start wrapped, by their own names. */
#include "common/path.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/setup/edit.h"
#include "scrubber/setup/managed.h"
#include "scrubber/setup/setup.h"
#include "scrubber/setup/shims.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "init shell [--undo] [COMMAND...] | --managed [--undo] [--root FOLDER]",
    .about =
        "Puts shims on PATH, so that agents start wrapped from shells, scripts and editors: one for each "
        "COMMAND,\nor else for each agent that is installed. It adds a few lines to your shells' "
        "start-up files.\n\n"
        "Examples: stint init shell\n"
        "          stint init shell npm\n"
        "          sudo stint init shell --managed",
    .options =
        (const struct option_spec[]){
            OPTION_UNDO,
            {"managed", NULL,
             "instead, have agents' settings in /etc refuse to work unwrapped, for all users"},
            {"root", "FOLDER", "write those settings below FOLDER, to hand them out by other means"},
            {0},
        },
};

static char *for_sh(const char *folder)
{
    AUTO_FREE char *word = shell_quoted(folder);
    return xasprintf("case $PATH in %s:*) ;; *) export PATH=%s:\"$PATH\" ;; esac\n", word, word);
}

static char *for_fish(const char *folder)
{
    AUTO_FREE char *word = shell_quoted(folder);
    return xasprintf("test \"$PATH[1]\" = %s; or set -gx PATH %s $PATH\n", word, word);
}

static char *for_desktop(const char *folder)
{
    return xasprintf("PATH=\"%s:${PATH}\"\n", folder);
}

/* Each of a shell's files may put another folder in front, so each gets the lines, at its end. */
static const struct start_file {
    const char *variable, *folder; /* As for xdg_folder. */
    const char *name;
    const char *made_for; /* A pattern of login shells. For any other, it is changed only if it exists. */
    char *(*lines)(const char *folder);
} start_files[] = {
    {"HOME", "", ".profile", "*", for_sh},
    {"HOME", "", ".bash_profile", NULL, for_sh},
    {"HOME", "", ".bash_login", NULL, for_sh},
    {"HOME", "", ".bashrc", "*/bash", for_sh},
    {"ZDOTDIR", "", ".zshenv", "*/zsh", for_sh},
    {"ZDOTDIR", "", ".zprofile", NULL, for_sh},
    {"ZDOTDIR", "", ".zshrc", NULL, for_sh},
    {"XDG_CONFIG_HOME", ".config", "fish/config.fish", "*/fish", for_fish},
    {"XDG_CONFIG_HOME", ".config", "environment.d/90-stint.conf", "*", for_desktop},
};

/* Goes on after a file that it cannot change. Returns how many of those there were. */
static int edit_start_files(bool present, int *changed)
{
    AUTO_FREE char *shims = shims_folder();
    const char *shell = getenv("SHELL") ? getenv("SHELL") : "";
    int failures = 0;
    for (const struct start_file *file = start_files; file < start_files + ARRAY_SIZE(start_files); file++) {
        AUTO_FREE char *folder = xdg_folder(file->variable, file->folder);
        AUTO_FREE char *path = path_join(folder, file->name);
        AUTO_FREE char *lines = present ? file->lines(shims) : NULL;
        if (access(path, F_OK) < 0 && !text_matches_any(shell, (const char *const[]){file->made_for, NULL}))
            continue;
        struct error error;
        int r = edit_block(path, "shell", lines, &error);
        *changed += r > 0;
        failures += r < 0;
        if (r < 0)
            say("%s", error.text);
        if (r < 0 && lines)
            say("it needs this line at its end: %.*s", (int)strlen(lines) - 1, lines);
    }
    return failures;
}

static json_t *names_to_wrap(char **words, struct error *error)
{
    json_auto_t *names = json_array();
    for (char **word = words; *word; word++) {
        /* A shim for one of these would start itself, or take the place of what stint starts outside. */
        static const char *const own[] = {"stint", "stint-*", "git-credential-stint", ".*", NULL};
        if (!text_made_of(*word, TEXT_ALNUM "._+-") || text_matches_any(*word, own))
            options_misuse(&help,
                           "name each command as you type it, with no folder, and none of stint's own");
        json_list_add(names, *word);
    }
    json_auto_t *agents = words[0] ? json_object() : installed_agents(error);
    const char *name = NULL;
    json_t *profile = NULL;
    json_object_foreach (agents, name, profile)
        json_list_add(names, name);
    if (agents && json_array_size(names) == 0)
        error_set(error,
                  "no agent that stint has a profile for is on PATH; install one, or name its command");
    return json_array_size(names) > 0 ? TAKE(names) : NULL;
}

static int install(char **words, struct error *error)
{
    AUTO_FREE char *folder = shims_folder();
    if (strpbrk(folder, ":$\"\\`") || text_has_control(folder, strlen(folder)))
        return fail(error, "%s cannot go on PATH; set XDG_STATE_HOME to a folder with a plainer name",
                    folder);
    json_auto_t *names = names_to_wrap(words, error);
    if (!names || shims_add(names, error) < 0)
        return -1;
    int changed = 0;
    int failures = edit_start_files(true, &changed);
    JSON_EACH (name, names)
        command_print("%s now stands for `stint run -- %s`", json_string_value(name),
                      json_string_value(name));
    AUTO_FREE char *word = shell_quoted(folder);
    command_print("That holds in new shells, and for editors after your next login. For this shell:");
    command_print("  export PATH=%s:\"$PATH\"", word);
    return failures;
}

static int uninstall(struct error *error)
{
    int changed = shims_remove_all(error);
    if (changed < 0)
        return -1;
    int failures = edit_start_files(false, &changed);
    command_print(changed > 0 ? "Agents start unwrapped again. In open shells, run `hash -r`."
                              : "There were no shims.");
    return failures;
}

static int manage(const char *root, bool present, struct error *error)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *folder = path_absolute(root ? root : "/", here ? here : "/");
    int changed = managed_hooks_set(folder, present, error);
    if (changed < 0 && !root && geteuid() != 0)
        return fail(error, "%s; run this with sudo", error->text);
    if (changed == 0)
        command_print("There was nothing to change.");
    return changed < 0 ? -1 : 0;
}

int init_shell(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    bool undo = json_flag_at(options, "undo");
    bool managed = json_flag_at(options, "managed");
    const char *root = option_value(options, "root");
    if (argv[0] && (undo || managed))
        options_misuse(&help, "--undo and --managed take no command");
    if (root && !managed)
        options_misuse(&help, "--root goes with --managed");
    struct error error;
    if (managed)
        return command_finish(manage(root, !undo, &error), &error);
    return command_finish(undo ? uninstall(&error) : install(argv, &error), &error);
}
