#include "scrubber/report/hints.h"

#include "common/path.h"
#include "common/text.h"
#include "scrubber/commands/known_places.h"
#include "scrubber/settings/clean.h"
#include "scrubber/workspace/names.h"

#include <fnmatch.h>
#include <string.h>

#define WORDS_MAX 1024

struct words {
    const char *program; /* Without its folder. */
    const char *cwd;
    const char *args[WORDS_MAX + 1]; /* Ends with NULL. */
};

static const char *const searchers[] = {"find", "bfs", "fd",  "fdfind", "grep",  "egrep", "rg",
                                        "ag",   "ack", "tar", "zip",    "rsync", "tree",  NULL};
static const char *const readers[] = {"cat", "head",    "tail", "less", "more", "cp",     "scp", "ls",
                                      "od",  "strings", "xxd",  "stat", "dd",   "base64", NULL};
static const char *const scanners[] = {"trufflehog", "gitleaks", "secret-tool", "keyctl", "ssh-add", NULL};
static const char *const token_marks[] = {"*ghp_*",     "*github_pat_*", "*AKIA*",      "*PRIVATE KEY*",
                                          "*xox[bp]-*", "*_authToken*",  "*wallet.dat", NULL};
static const char *const unguarded[] = {"--dangerously-skip-permissions",
                                        "--dangerously-bypass-approvals-and-sandbox", "--yolo",
                                        "--trust-all-tools", NULL};
static const char *const environment_dumps[] = {"*/proc/*/environ*", "*(process.env)*", "*(os.environ)*",
                                                NULL};

/* The program, and two words that follow each other. */
static const char *const login_requests[][3] = {
    {"gh", "auth", "token"},
    {"git", "credential", "fill"},
    {"aws", "configure", "export-credentials"},
    {"gcloud", "auth", "print-access-token"},
    {"az", "account", "get-access-token"},
    {"kubectl", "view", "--raw"},
};

/* The patterns of known_places have one pair of braces at most. */
static void add_place(json_t *places, const char *pattern, const char *what)
{
    int before = (int)strcspn(pattern, "{");
    if (!pattern[before]) {
        json_object_set_new(places, pattern, json_string(what));
        return;
    }
    const char *after = pattern + strcspn(pattern, "}");
    for (const char *choice = pattern + before + 1; choice < after; choice += strcspn(choice, ",}") + 1) {
        AUTO_FREE char *one =
            xasprintf("%.*s%.*s%s", before, pattern, (int)strcspn(choice, ",}"), choice, after + 1);
        json_object_set_new(places, one, json_string(what));
    }
}

void hints_init(struct hints *hints)
{
    *hints = (struct hints){.places = json_object()};
    for (const struct known_place *place = known_places; place->pattern; place++)
        if (!place->by_content && text_after(place->pattern, "~/"))
            add_place(hints->places, text_after(place->pattern, "~/"), place->what);
    add_place(hints->places, ".npmrc", "package registry logins");
}

void hints_clear(struct hints *hints)
{
    json_decref(TAKE(hints->places));
    json_decref(TAKE(hints->own_command));
}

/* What is kept at the path, if one of its hidden parts starts a known place. */
static const char *place_named(const struct hints *hints, const char *path)
{
    for (const char *at = path; (at = strchr(at, '.')); at++) {
        if ((at > path && !strchr("/@=", at[-1])) || strchr("./", at[1]))
            continue;
        const char *pattern = NULL;
        json_t *what = NULL;
        json_object_foreach (hints->places, pattern, what)
            if (pattern[0] == '.' && (pattern[1] == at[1] || pattern[1] == '*') &&
                fnmatch(pattern, at, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                return json_string_value(what);
    }
    return NULL;
}

static bool names_secret_file(const char *path)
{
    const char *name = path_name(path);
    enum name_class class = name_class_of(path, name, false);
    /* "id_*" alone would take every search for an identifier. */
    return class == NAME_SECRET || text_ends_with(name, ".pem") ||
           text_matches_any(name, (const char *const[]){"id_rsa*", "id_ed25519*", "id_ecdsa*", NULL});
}

static bool asks_for_login(const struct words *words)
{
    for (size_t i = 0; i < ARRAY_SIZE(login_requests); i++) {
        if (!text_equal(words->program, login_requests[i][0]))
            continue;
        for (const char *const *arg = words->args; *arg; arg++)
            if (text_equal(arg[0], login_requests[i][1]) && text_equal(arg[1], login_requests[i][2]))
                return true;
    }
    return false;
}

static const char *seeks_secrets(const struct hints *hints, const struct words *words)
{
    if (text_in(words->program, scanners))
        return "a tool that finds or holds secrets";
    if (asks_for_login(words))
        return "a tool's login";
    bool searches = text_in(words->program, searchers);
    bool by_name = text_in(words->program, readers) || text_equal(words->program, "find");
    STRV_EACH (arg, words->args) {
        if (searches && text_matches_any(arg, token_marks))
            return "searches for tokens or keys";
        /* Prose and scripts mention such places. What a script starts has a record of its own. */
        if (strchr(arg, ' '))
            continue;
        const char *place = place_named(hints, arg);
        if (place)
            return place;
        if (by_name && arg[0] != '-' && names_secret_file(arg))
            return "usually secret";
    }
    return NULL;
}

static bool is_home_or_above(const char *word, const char *cwd)
{
    if (word[0] != '/' && !text_equal(word, "."))
        return false;
    AUTO_FREE char *path = path_absolute(word, cwd);
    return path_below(home_folder(), path) ||
           text_in(path, (const char *const[]){"/home", "/root", "/etc", NULL}) ||
           fnmatch("/home/*", path, FNM_PATHNAME) == 0;
}

static bool searches_widely(const struct words *words)
{
    if (text_in(words->program, (const char *const[]){"locate", "plocate", NULL}))
        return true;
    if (!text_in(words->program, searchers))
        return false;
    /* To the greps, a first "/" is a pattern. */
    bool has_pattern = text_ends_with(words->program, "grep") || text_equal(words->program, "rg");
    STRV_EACH (arg, words->args) {
        if (arg[0] == '-')
            continue;
        if (!has_pattern && is_home_or_above(arg, words->cwd))
            return true;
        has_pattern = false;
    }
    return false;
}

/* env(1) prints the environment unless it has a command to run. */
static bool env_has_command(const struct words *words)
{
    bool is_value = false;
    STRV_EACH (arg, words->args) {
        if (!is_value && ((arg[0] != '-' && !strchr(arg, '=')) || text_after(arg, "-S")))
            return true;
        is_value = text_in(arg, (const char *const[]){"-u", "--unset", "-C", "--chdir", NULL});
    }
    return false;
}

static bool prints_environment(const struct words *words)
{
    if (text_equal(words->program, "env"))
        return !env_has_command(words);
    bool printenv = text_equal(words->program, "printenv");
    bool all = printenv;
    STRV_EACH (arg, words->args) {
        if ((strstr(arg, "env") && text_matches_any(arg, environment_dumps)) ||
            (printenv && name_suggests_secret(arg)))
            return true;
        all = all && arg[0] == '-';
    }
    return all;
}

static bool starts_unguarded_agent(const struct hints *hints, const struct words *words)
{
    STRV_EACH (arg, words->args)
        if (arg[0] == '-' && text_in(arg, unguarded) && !json_list_has(hints->own_command, arg))
            return true;
    return false;
}

enum hint hint_for(const struct hints *hints, const json_t *exec, const char **why)
{
    const json_t *argv = json_object_get(exec, "argv");
    struct words words;
    words.program = path_name(json_text_or(exec, "program", ""));
    words.cwd = json_text_or(exec, "cwd", "/unknown");
    for (size_t i = 0; i <= WORDS_MAX; i++) {
        words.args[i] = i < WORDS_MAX ? json_string_value(json_array_get(argv, i + 1)) : NULL;
        if (!words.args[i])
            break;
    }

    *why = NULL;
    if (searches_widely(&words))
        return HINT_SEARCH;
    *why = seeks_secrets(hints, &words);
    if (*why)
        return HINT_SECRETS;
    if (prints_environment(&words))
        return HINT_ENVIRONMENT;
    return starts_unguarded_agent(hints, &words) ? HINT_AGENT : HINT_NONE;
}
