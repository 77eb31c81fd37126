/* `stint explain`. */
#include "scrubber/commands/explain.h"

#include "common/request_id.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"

#include <string.h>

static const struct command_help help = {
    .usage = "explain [--json] [OPTIONS of run] [TARGET] [-- COMMAND]",
    .about =
        "Says what enforces the boundary of a run started here, what is inside it, and who can change it.\n"
        "With a host, a path, a variable or a repository, it gives the decision and its rule.\n"
        "With the id of a request to the service (req_...) and its --config, it says why that was "
        "refused.\n\n"
        "Example: stint explain pypi.org -- claude",
    .options = plan_options,
    .more_options = (const struct option_spec[]){OPTION_JSON, {0}},
};

static void print_boundary(json_t *sections)
{
    const char *title = NULL;
    json_t *lines = NULL;
    size_t printed = 0;
    json_object_foreach (sections, title, lines) {
        if (printed++)
            command_print("%s", "");
        command_print("%s", title);
        JSON_EACH (line, lines)
            command_print("  %s", json_string_value(line));
    }
}

static void print_decision(const json_t *decision)
{
    command_print("%s %s: %s", json_text_at(decision, "kind"), json_text_at(decision, "target"),
                  json_text_at(decision, "decision"));
    command_print("  rule: %s", json_text_at(decision, "rule"));
    if (json_text_at(decision, "remedy"))
        command_print("  to change it: %s", json_text_at(decision, "remedy"));
}

static bool is_request_id(const char *word)
{
    const char *digits = text_after(word, REQUEST_ID_PREFIX);
    return digits && strlen(digits) == REQUEST_ID_DIGITS && text_made_of(digits, TEXT_HEX);
}

int command_explain(char **argv)
{
    options_complete(&help, argv);
    char **command = argv;
    for (; *command && !text_equal(*command, "--"); command++)
        if (is_request_id(*command))
            return hand_to_broker(argv);
    if (*command)
        *command++ = NULL;
    json_t *options = options_parse(&help, argv);
    if (argv[0] && argv[1])
        options_misuse(&help, "name one target");

    CLEANUP(plan_clear) struct plan plan = {0};
    struct error error;
    if (plan_make(&plan, options, command, &error) < 0)
        return command_finish(-1, &error);
    json_auto_t *answer = argv[0] ? explain_target(&plan, argv[0]) : explain_boundary(&plan);
    if (!answer)
        options_misuse(&help, "the target is not a host, a path, a variable or a repository");
    if (json_flag_at(options, "json"))
        command_print_json(answer);
    else if (argv[0])
        print_decision(answer);
    else
        print_boundary(answer);
    return command_finish(0, &error);
}
