#include "broker/approval/ticket.h"

#include "broker/approval/courier.h"
#include "common/clock.h"
#include "common/io.h"
#include "common/path.h"
#include "common/policy/approve.h"
#include "common/secret_ref.h"
#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHOWN_VERSION 1

static struct digest digest_json(json_t *taken)
{
    json_auto_t *value = taken;
    AUTO_FREE char *text = json_dumps(value, JSON_COMPACT);
    return digest_of_text(text);
}

static json_t *show(const struct ticket *request, int64_t timeout)
{
    const json_t *question = request->question;
    json_t *shown = json_pack(
        "{si ss ss so sO sO sO ss ss sI}", "v", SHOWN_VERSION, "id", request->id, "run",
        request->approvals->ledger->audit.run, "place", json_printable(request->approvals->place), "title",
        json_object_get(question, "title"), "lines", json_object_get(question, "lines"), "covers",
        json_object_get(question, "covers"), "asked_at", clock_format(request->asked_at).text, "expires_at",
        clock_format(request->asked_at + timeout).text, "timeout", (json_int_t)timeout);
    json_object_set_new(shown, "shared_by", json_integer(1));
    json_object_update_missing(shown, json_object_get(question, "facts"));
    return shown;
}

struct ticket *ticket_new(struct approvals *approvals, json_t *question)
{
    json_t *scope = json_object_get(question, "scope");
    int64_t timeout = approve_timeout(approvals->settings);
    struct ticket *request = xcalloc(1, sizeof(*request));
    *request = (struct ticket){
        .approvals = approvals,
        .question = question,
        .scope = digest_json(json_pack("[O]", scope)),
        .exact = digest_json(json_pack("[OO]", scope, json_object_get(question, "exact"))),
        .asked_at = time(NULL),
        .deadline_ms = clock_elapsed_ms() + timeout * MS_PER_S,
        .shared_by = 1,
    };
    if (random_hex(request->id, sizeof(request->id)) < 0)
        (void)snprintf(request->id, sizeof(request->id), "%08x", (unsigned)approvals->asked);
    request->shown = show(request, timeout);
    return request;
}

void ticket_free(struct ticket *request)
{
    courier_recall(&request->command);
    courier_recall(&request->desktop);
    if (request->timer)
        event_free(request->timer);
    json_decref(request->question);
    json_decref(request->shown);
    free(request);
}

/* Its stderr may be the agent's terminal, so this names no more than the place to answer. */
static void say_where(const struct ticket *request)
{
    if (!json_text_at(request->approvals->settings, "command"))
        say("a request waits for your answer; run `stint approve` in another terminal");
}

static void take_answer(const struct ticket *request, const struct answer *answer)
{
    struct error error;
    if (approvals_answer(request->approvals, request->id, answer, &error) < 0)
        say("%s", error.text);
}

static void on_command_done(void *data, const char *output)
{
    struct ticket *request = data;
    request->command = NULL;
    /* It has only passed the request on, and the answer will come through `stint approve`. */
    if (output && !output[strspn(output, " \t\r\n")])
        return;
    struct answer answer = {.kind = ANSWER_NONE, .by = "command"};
    struct error error = {"it ended with an error"};
    if (!output || answer_parse(output, &answer, &error) < 0)
        say("approve.command failed, which counts as a no: %s; run it by hand to see why", error.text);
    take_answer(request, &answer);
}

static void on_desktop_done(void *data, const char *output)
{
    struct ticket *request = data;
    request->desktop = NULL;
    struct answer answer = {.by = "desktop"};
    struct error error;
    if (output && answer_parse(output, &answer, &error) == 0)
        take_answer(request, &answer);
    else
        say_where(request);
}

static struct courier *notify(const struct approvals *approvals, const json_t *shown, courier_done *done,
                              void *data)
{
    struct error ignored;
    AUTO_FREE char *path =
        approve_notifies(approvals->settings) ? program_path(NOTIFY_PROGRAM, &ignored) : NULL;
    json_auto_t *words = path ? json_pack("[o]", json_bytes(path)) : NULL;
    return words ? courier_start(approvals->base, words, shown, done, data, &ignored) : NULL;
}

int ticket_announce(struct ticket *request, struct error *error)
{
    struct approvals *approvals = request->approvals;
    const char *command = text_after(json_text_or(approvals->settings, "command", ""), "command:");
    if (command) {
        json_auto_t *words = command_split(command);
        request->command =
            courier_start(approvals->base, words, request->shown, on_command_done, request, error);
        if (!request->command)
            return fail(error, "approve.command %s", error->text);
    }
    request->desktop = notify(approvals, request->shown, on_desktop_done, request);
    if (!request->desktop)
        say_where(request);
    return 0;
}

void ticket_announce_flood(const struct ticket *request)
{
    const struct approvals *approvals = request->approvals;
    json_auto_t *line = json_sprintf("run %s made %d requests that got no yes, so its next ones are refused "
                                     "unasked for %d minutes; see `stint report %s`",
                                     approvals->ledger->audit.run, FLOOD_REQUESTS, FLOOD_MINUTES,
                                     approvals->ledger->audit.run);
    json_auto_t *notice = json_pack("{ss sO s[O]}", "title", "A flood of requests was cut off", "place",
                                    json_object_get(request->shown, "place"), "lines", line);
    say("%s", json_string_value(line));
    (void)notify(approvals, notice, NULL, NULL);
}

char *ticket_explain(const struct ticket *request, const struct answer *answer)
{
    static const char *const causes[][2] = {
        {"ci", "there is nobody to ask in CI"},
        {"flood", "this run has asked too often, so nobody is asked for a while"},
        {"revoke", "the user has revoked this run"},
        {"exit", "the run has ended"},
        {"command", "the policy's approve.command failed"},
    };
    AUTO_FREE char *reason = text_printable(answer->reason, strlen(answer->reason));
    if (answer->kind == ANSWER_NO)
        return xasprintf("the user said no%s%s", reason[0] ? ": " : "", reason);
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++)
        if (text_equal(answer->by, causes[i][0]))
            return xstrdup(causes[i][1]);
    return xasprintf("nobody answered within %s",
                     duration_format(approve_timeout(request->approvals->settings)).text);
}

int ticket_record(const struct ticket *request, const struct answer *answer, const char *why,
                  struct error *error)
{
    bool yes = answer_is_yes(answer);
    json_t *fields = json_pack("{ss}", "id", request->id);
    json_object_update(fields, json_object_get(request->question, "facts"));
    json_object_update_new(
        fields,
        json_pack("{ss ss ss ss* so* so* ss* ss sI}", "decision", yes ? "allow" : "deny", "answer",
                  answer_name(answer), "by", answer->by, "reason", why, "who",
                  answer->who[0] ? json_printable(answer->who) : NULL, "uid",
                  text_equal(answer->by, "terminal") ? json_integer(getuid()) : NULL, "until",
                  answer->kind == ANSWER_MINUTES ? clock_format(time(NULL) + answer->seconds).text : NULL,
                  "asked_at", clock_format(request->asked_at).text, "shared_by",
                  (json_int_t)request->shared_by));
    return ledger_require(request->approvals->ledger, "approval", fields, yes ? AUDIT_ON_DISK : AUDIT_WRITTEN,
                          error);
}
