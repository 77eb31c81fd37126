/* `stint approve`. */
#include "scrubber/commands/approve.h"

#include "common/clock.h"
#include "common/live_runs.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/control_client.h"

#include <string.h>
#include <unistd.h>

static const struct command_help help = {
    .usage = "approve [--list] [--json] | ID --once|--run|--for TIME|--no [--reason TEXT] | --forget [RUN]",
    .about = "Shows the requests that your runs are waiting on, and answers them. On a terminal it stays, "
             "and puts\n"
             "each to you as it comes. Use another terminal than the agent's.\n\n"
             "Examples: stint approve\n"
             "          stint approve 3fa1c2d0 --no --reason 'open a pull request'",
    .options =
        (const struct option_spec[]){
            {"list", NULL, "show what waits, and leave"},
            OPTION_JSON,
            {"once", NULL, "yes, to this very request"},
            {"run", NULL, "yes, and to its like for the rest of the run"},
            {"for", "TIME", "yes, and to its like for a time such as 15m"},
            {"no", NULL, "no, and to its like for the rest of the run"},
            {"reason", "TEXT", "what the agent is told of a no"},
            {"forget", NULL, "drop the answers that last, and end a cut-off: in RUN, or in all runs"},
            {0},
        },
};

static void insert_by_age(json_t *requests, json_t *request)
{
    size_t at = json_array_size(requests);
    while (at > 0 && strcmp(json_text_or(json_array_get(requests, at - 1), "asked_at", ""),
                            json_text_or(request, "asked_at", "")) > 0)
        at--;
    json_array_insert(requests, at, request);
}

static int collect_run(int folder, const char *run, json_t *all, struct error *error)
{
    json_auto_t *status = NULL;
    /* A run that is ending, or stopped, must not hide the others' requests. */
    if (control_call(folder, run, &(struct control_call){.operation = "run.status"}, &status, error) <= 0)
        return 0;
    if (json_flag_at(status, "cut_off"))
        json_list_add(json_object_get(all, "cut_off"), run);
    JSON_EACH (id, json_object_get(status, "waiting")) {
        json_auto_t *request = NULL;
        struct control_call show = {.operation = "approval.show", .target = json_string_value(id)};
        if (control_call(folder, run, &show, &request, error) == CONTROL_REFUSED)
            return -1;
        if (json_text_at(request, "id") && json_text_at(request, "run"))
            insert_by_age(json_object_get(all, "requests"), request);
    }
    return 0;
}

json_t *approve_collect(int folder, struct error *error)
{
    json_auto_t *all = json_pack("{s[] s[]}", "requests", "cut_off");
    json_auto_t *runs = live_runs_list(folder);
    JSON_EACH (run, runs)
        if (collect_run(folder, json_text_at(run, "run"), all, error) < 0)
            return NULL;
    return TAKE(all);
}

void approve_print(const json_t *request)
{
    time_t expiry = 0;
    (void)clock_parse(json_text_or(request, "expires_at", ""), &expiry);
    command_print("Request %s, from run %s in %s", json_text_at(request, "id"), json_text_at(request, "run"),
                  json_text_or(request, "place", ""));
    command_print("%s", json_text_or(request, "title", ""));
    JSON_EACH (line, json_object_get(request, "lines"))
        command_print("  %s", json_is_string(line) ? json_string_value(line) : "");
    command_print("Asked because of `%s`. No answer in %s is a no.", json_text_or(request, "rule", ""),
                  duration_format(expiry > time(NULL) ? expiry - time(NULL) : 1).text);
    command_print("A no, or a yes that lasts, covers %s.", json_text_or(request, "covers", ""));
}

int approve_answer(int folder, const json_t *request, const char *answer, struct error *error)
{
    struct control_call call = {"approval.answer", json_text_at(request, "id"), answer, 0};
    int r = control_call(folder, json_text_at(request, "run"), &call, NULL, error);
    if (r == 0)
        return fail(error, "its run has ended");
    return r < 0 ? -1 : 0;
}

void approve_say_cut_off(const char *run)
{
    say("run %s asked too often, so its requests are refused unasked; see `stint report %s`. `stint approve "
        "--forget %s` ends that",
        run, run, run);
}

static int list(int folder, bool as_json, struct error *error)
{
    json_auto_t *all = approve_collect(folder, error);
    json_t *requests = json_object_get(all, "requests");
    if (!all)
        return -1;
    if (as_json)
        command_print_json(requests);
    else if (json_array_size(requests) == 0)
        say("no request is waiting");
    JSON_EACH (request, as_json ? NULL : requests) {
        approve_print(request);
        command_print("%s", "");
    }
    JSON_EACH (run, json_object_get(all, "cut_off"))
        approve_say_cut_off(json_string_value(run));
    return 0;
}

static int answer_by_id(int folder, const char *id, const char *answer, struct error *error)
{
    json_auto_t *all = approve_collect(folder, error);
    JSON_EACH (request, json_object_get(all, "requests")) {
        if (!text_equal(json_text_at(request, "id"), id))
            continue;
        if (approve_answer(folder, request, answer, error) < 0)
            return -1;
        command_print("%s: %s", json_text_or(request, "title", ""), answer);
        return 0;
    }
    return all ? fail(error, "no request %.20s is waiting; see `stint approve --list`", id) : -1;
}

static int forget(int folder, const char *start, struct error *error)
{
    json_auto_t *runs = live_runs_list(folder);
    const json_t *named = start ? control_find_run(runs, start, error) : NULL;
    if (start && !named)
        return -1;
    JSON_EACH (run, runs) {
        if (named && run != named)
            continue;
        if (control_call(folder, json_text_at(run, "run"),
                         &(struct control_call){.operation = "approval.forget"}, NULL, error) < 0)
            return -1;
        command_print("run %s will ask anew", json_text_at(run, "run"));
    }
    return 0;
}

/* The answer that the options give, or NULL. */
static char *given_answer(const json_t *options)
{
    const char *time = option_value(options, "for");
    const char *reason = option_value(options, "reason");
    int64_t seconds = 0;
    if (reason && !json_flag_at(options, "no"))
        options_misuse(&help, "--reason goes with --no");
    if (time && (text_made_of(time, TEXT_DIGITS) || duration_parse(time, &seconds) < 0))
        options_misuse(&help, "--for takes a time such as 15m");
    if (json_flag_at(options, "no"))
        return xasprintf("no%s%s", reason ? " " : "", reason ? reason : "");
    const char *word = json_flag_at(options, "once") ? "once" : json_flag_at(options, "run") ? "run" : time;
    return word ? xstrdup(word) : NULL;
}

int command_approve(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    bool lists = json_flag_at(options, "list") || json_flag_at(options, "json");
    bool forgets = json_flag_at(options, "forget");
    int answers = json_flag_at(options, "once") + json_flag_at(options, "run") + json_flag_at(options, "no") +
                  (option_value(options, "for") != NULL);
    if (lists + forgets + answers > 1 || (argv[0] && argv[1]) || (!forgets && (argv[0] != NULL) != answers))
        options_misuse(&help, "give one request's id with one answer, or neither");
    AUTO_FREE char *answer = given_answer(options);

    struct error error;
    AUTO_CLOSE int folder = control_folder_open(&error);
    int r = folder < 0 ? -1
            : forgets  ? forget(folder, argv[0], &error)
            : answer   ? answer_by_id(folder, argv[0], answer, &error)
            : lists || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)
                ? list(folder, json_flag_at(options, "json"), &error)
                : approve_attend(folder, &error);
    return command_finish(r, &error);
}
