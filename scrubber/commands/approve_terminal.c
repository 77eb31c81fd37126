/* `stint approve` with a person at the terminal. */
#include "common/io.h"
#include "common/text.h"
#include "scrubber/commands/approve.h"
#include "scrubber/commands/commands.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define LOOK_MS 250
/* Long enough for a hand that was answering the last request to stop. */
#define CHANGE_PAUSE_MS 1500
#define PROMPT "Allow it? o (once), r (this run), a number (of minutes), n [REASON] (no), s (skip): "

struct attendant {
    int folder;
    json_t *request; /* The one on the screen. */
    json_t *skipped; /* Ids. */
    json_t *cut_off;
};

static void prompt(const char *before)
{
    /* What was typed before the request could be read is no answer to it. */
    (void)tcflush(STDIN_FILENO, TCIFLUSH);
    printf("%s" PROMPT, before);
}

static bool is_among(json_t *requests, const json_t *wanted)
{
    JSON_EACH (request, requests)
        if (json_equal(json_object_get(request, "id"), json_object_get(wanted, "id")))
            return true;
    return false;
}

static int look(struct attendant *attendant, struct error *error)
{
    json_auto_t *all = approve_collect(attendant->folder, error);
    json_t *requests = json_object_get(all, "requests");
    if (!all)
        return -1;
    if (attendant->request && !is_among(requests, attendant->request)) {
        json_decref(TAKE(attendant->request));
        command_print("%s", "");
        command_print("That request is over: it timed out, or was answered elsewhere.");
        (void)fflush(stdout);
        (void)poll(NULL, 0, CHANGE_PAUSE_MS);
        return 0;
    }
    if (attendant->request)
        return 0;
    JSON_EACH (run, json_object_get(all, "cut_off"))
        if (!json_list_has(attendant->cut_off, json_string_value(run)))
            approve_say_cut_off(json_string_value(run));
    json_array_clear(attendant->cut_off);
    json_array_extend(attendant->cut_off, json_object_get(all, "cut_off"));
    JSON_EACH (request, requests) {
        if (json_list_has(attendant->skipped, json_text_at(request, "id")))
            continue;
        attendant->request = json_incref(request);
        command_print("%s", "");
        approve_print(request);
        prompt("\a");
        break;
    }
    return 0;
}

/* What was typed, as approve.command would say it. NULL if it is no answer. */
static char *spell_out(const char *word, const char *rest)
{
    if (text_in(word, (const char *const[]){"n", "no", NULL}))
        return xasprintf("no%s%s", rest[0] ? " " : "", rest);
    if (rest[0])
        return NULL;
    if (text_in(word, (const char *const[]){"o", "once", NULL}))
        return xstrdup("once");
    if (text_in(word, (const char *const[]){"r", "run", NULL}))
        return xstrdup("run");
    if (!word[0] || !strchr(TEXT_DIGITS, word[0]))
        return NULL;
    return xasprintf("%s%s", word, text_made_of(word, TEXT_DIGITS) ? "m" : "");
}

static void take_line(struct attendant *attendant, char *line)
{
    line[strcspn(line, "\r\n")] = '\0';
    char *rest = line + strspn(line, " ");
    char *word = strsep(&rest, " ");
    text_lower(word);
    AUTO_FREE char *answer = spell_out(word, rest ? rest + strspn(rest, " ") : "");
    struct error error;
    if (text_in(word, (const char *const[]){"s", "skip", NULL})) {
        json_list_add(attendant->skipped, json_text_at(attendant->request, "id"));
    } else if (!answer) {
        prompt("");
        return;
    } else if (approve_answer(attendant->folder, attendant->request, answer, &error) < 0) {
        say("%s", error.text);
    } else {
        command_print("Answered %s: %s", json_text_at(attendant->request, "id"), answer);
    }
    json_decref(TAKE(attendant->request));
}

int approve_attend(int folder, struct error *error)
{
    json_auto_t *skipped = json_array();
    json_auto_t *cut_off = json_array();
    struct attendant attendant = {folder, NULL, skipped, cut_off};
    command_print("Requests from your runs will appear here. Ctrl-D leaves.");
    int r = 0;
    while ((r = look(&attendant, error)) == 0 && fflush(stdout) == 0) {
        AUTO_BUF struct buf line = BUF(8 * KIB);
        if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, LOOK_MS) <= 0)
            continue;
        if (read_some(STDIN_FILENO, &line) <= 0)
            break;
        if (attendant.request)
            take_line(&attendant, line.data);
    }
    json_decref(attendant.request);
    return r;
}
