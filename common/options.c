#include "common/options.h"

#include "common/completion.h"
#include "common/error.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TYPO_EDITS_MOST 2

void options_misuse(const struct command_help *help, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    say("%s", text);
    say("usage: stint %s (--help says more)", help->usage);
    _exit(help->misuse_status ? help->misuse_status : EXIT_USAGE);
}

const struct option_spec *options_next(const struct command_help *help, const struct option_spec *spec)
{
    const struct option_spec *last = help->options;
    while (last->name)
        last++;
    spec = spec ? spec + 1 : help->options;
    spec = spec == last ? help->more_options : spec;
    return spec && spec->name ? spec : NULL;
}

const struct option_spec *options_find(const struct command_help *help, const char *word)
{
    const struct option_spec *spec = options_next(help, NULL);
    while (spec && !text_equal(text_after(word, "--"), spec->name))
        spec = options_next(help, spec);
    return spec;
}

static _Noreturn void exit_printed(void)
{
    _exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

static _Noreturn void print_help(const struct command_help *help)
{
    printf("Usage: stint %s\n\n%s\n\n", help->usage, help->about);
    for (const struct option_spec *spec = NULL; (spec = options_next(help, spec));) {
        AUTO_FREE char *form = xasprintf("--%s %s", spec->name, spec->argument ? spec->argument : "");
        printf("  %-24s  %s\n", form, spec->help);
    }
    exit_printed();
}

const char *options_nearer(const char *typed, const char *best, const char *candidate)
{
    size_t distance = text_distance(typed, candidate);
    return distance <= TYPO_EDITS_MOST && (!best || distance < text_distance(typed, best)) ? candidate : best;
}

static const struct option_spec *find(const struct command_help *help, const char *word)
{
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    if (text_equal(name, "--help") || text_equal(name, "-h"))
        print_help(help);
    const struct option_spec *found = options_find(help, name);
    if (found)
        return found;
    const char *near = NULL;
    for (const struct option_spec *spec = NULL; (spec = options_next(help, spec));)
        near = options_nearer(name + strspn(name, "-"), near, spec->name);
    if (near)
        options_misuse(help, "unknown option %s; did you mean --%s?", name, near);
    options_misuse(help, "unknown option %s", name);
}

void options_complete(const struct command_help *help, char **argv)
{
    char **first = argv + (argv[1] && argv[1][0] != '-' && !help->stop_at_word ? 2 : 1);
    if (text_equal(first[0], COMPLETION_REQUEST) && first[1]) {
        completion_print(help, first + 1);
        exit_printed();
    }
}

json_t *options_parse(const struct command_help *help, char **argv)
{
    options_complete(help, argv);
    json_t *options = json_object();
    char **words = argv;
    bool only_words = false;
    for (char **arg = argv + 1; *arg; arg++) {
        if (only_words || (*arg)[0] != '-' || (*arg)[1] == '\0') {
            only_words = only_words || help->stop_at_word;
            *words++ = *arg;
            continue;
        }
        only_words = text_equal(*arg, "--");
        if (only_words)
            continue;

        const struct option_spec *spec = find(help, *arg);
        const char *value = strchr(*arg, '=');
        if (!spec->argument) {
            if (value)
                options_misuse(help, "--%s takes no value", spec->name);
            json_object_set_new(options, spec->name, json_true());
            continue;
        }
        value = value ? value + 1 : *++arg;
        if (!value || !value[0] || text_equal(value, "--"))
            options_misuse(help, "--%s needs %s after it", spec->name, spec->argument);
        json_array_append_new(json_list_made(options, spec->name), json_bytes(value));
    }
    *words = NULL;
    return options;
}

const char *option_value(const json_t *options, const char *name)
{
    const json_t *values = json_object_get(options, name);
    return json_string_value(json_array_get(values, json_array_size(values) - 1));
}
