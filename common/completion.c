#include "common/completion.h"

#include "common/text.h"

#include <stdio.h>
#include <string.h>

void completion_print_choices(const char *choices)
{
    for (const char *at = choices; *at; at += *at == '|') {
        size_t len = strcspn(at, "|");
        /* Capitals stand for a value. */
        if (strchr(TEXT_LOWER, at[0]))
            printf("%.*s\n", (int)len, at);
        at += len;
    }
}

static void print_value(const char *argument)
{
    if (text_in(argument, (const char *const[]){"FILE", "FOLDER", "PATH", NULL}))
        puts(":files");
    else
        completion_print_choices(argument);
}

static void print_options(const struct command_help *help)
{
    for (const struct option_spec *spec = NULL; (spec = options_next(help, spec));)
        printf("--%s\t%s\n", spec->name, spec->help);
    puts("--help\tsay how to use it");
}

static void print_command(char **words)
{
    size_t count = 0;
    while (words[count])
        count++;
    printf(":command %zu\n", count);
}

void completion_print(const struct command_help *help, char **words)
{
    const char *wanted = NULL;
    for (; words[1]; words++) {
        /* bash gives --option=value as three words. */
        if (wanted && text_equal(*words, "="))
            continue;
        if (!wanted && (text_equal(*words, "--") || (help->stop_at_word && **words != '-')))
            break;
        const struct option_spec *spec = wanted ? NULL : options_find(help, *words);
        wanted = spec ? spec->argument : NULL;
    }
    if (words[1] && strstr(help->usage, "-- COMMAND"))
        print_command(words + text_equal(*words, "--"));
    else if (wanted)
        print_value(wanted);
    else if (**words == '-' && !words[1])
        print_options(help);
    else if (help->stop_at_word)
        print_command(words);
    else if (strstr(help->usage, "[FILE") || text_ends_with(help->usage, "FOLDER"))
        puts(":files");
}
