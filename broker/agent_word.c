/* `stint note`, `stint ask` and `stint hook`. What they say is the agent's own word, and is marked so. */
#include "broker/operations.h"
#include "common/policy/approve.h"
#include "common/text.h"
#include "common/wire.h"

#include <stdlib.h>
#include <string.h>

#define TOOL_MAX 64
#define NOTE_MAX (2 * KIB)

struct word {
    char *tool; /* NULL if it is no tool call. */
    char *text;
};

static void word_clear(struct word *word)
{
    free(word->tool);
    free(word->text);
}

static char *text_of_input(const json_t *input)
{
    const json_t *command = json_object_get(input, "command");
    if (json_is_string(command) && strlen(json_string_value(command)) == json_string_length(command))
        return xstrdup(json_string_value(command));
    return input ? json_dumps(input, JSON_COMPACT | JSON_ENCODE_ANY) : xstrdup("");
}

/* The payload is free text, or a tool call in the JSON that agents give their hooks. */
static int word_read(struct client *client, const struct desk_request *request, struct word *word)
{
    AUTO_BUF struct buf payload = BUF(WIRE_BYTES_MAX);
    if (wire_bytes(request->payload, &payload) < 0 || payload.len == 0) {
        desk_refuse(client, "the text is empty, or too long");
        return -1;
    }
    json_auto_t *call = json_loadb(payload.data, payload.len, JSON_ALLOW_NUL, NULL);
    const char *tool = json_text_or(call, "tool_name", request->target);
    word->text = json_text_at(call, "tool_name")      ? text_of_input(json_object_get(call, "tool_input"))
                 : strlen(payload.data) < payload.len ? text_printable(payload.data, payload.len)
                                                      : xstrdup(payload.data);
    word->tool = tool ? xstrdup(tool) : NULL;
    return 0;
}

static json_t *marked(struct redactor *redactor, const struct word *word)
{
    return json_pack("{ss so*}", "source", "agent", "tool",
                     word->tool ? question_text(redactor, word->tool, TOOL_MAX) : NULL);
}

static int note(const struct client *client, const struct word *word, struct error *error)
{
    struct redactor *redactor = &client->broker->ledger.redactor;
    json_t *fields = marked(redactor, word);
    json_object_update_new(fields, json_pack("{so si}", "text", question_text(redactor, word->text, NOTE_MAX),
                                             "pid", (int)client->pid));
    return ledger_note(&client->broker->ledger, "note", fields, error);
}

static void on_answered(void *data, const struct verdict *verdict)
{
    AUTO_FREE char *reason =
        verdict->yes ? NULL : xasprintf("this needs the user's yes, and %s", verdict->why);
    if (reason)
        desk_refuse(data, reason);
    else
        desk_reply(data, NULL);
}

/* Returns whether it waits. */
static bool ask(struct client *client, const struct word *word, const char *rule)
{
    struct redactor *redactor = &client->broker->ledger.redactor;
    json_t *question = question_new("agent", rule, question_text(redactor, word->text, QUESTION_TARGET_MAX),
                                    "The agent asks for a yes");
    question_add_facts(question, marked(redactor, word));
    question_add_line(question, "This is the agent's own word, from the sandbox. stint has not checked it.");
    AUTO_FREE char *whole = word->tool ? xasprintf("%s: %s", word->tool, word->text) : xstrdup(word->text);
    question_quote(question, redactor, whole);
    question_bind(question, "these very words", json_string(digest_of_text(whole).hex), NULL);
    return approvals_ask(client->broker->approvals, question, on_answered, client);
}

void agent_note(struct client *client, const struct desk_request *request)
{
    CLEANUP(word_clear) struct word word = {0};
    struct error error;
    if (word_read(client, request, &word) < 0)
        return;
    if (note(client, &word, &error) < 0)
        desk_refuse(client, "the log cannot be written");
    else
        desk_reply(client, NULL);
}

void agent_ask(struct client *client, const struct desk_request *request)
{
    CLEANUP(word_clear) struct word word = {0};
    if (word_read(client, request, &word) == 0 && ask(client, &word, "stint ask"))
        desk_notice(client, APPROVAL_NOTICE);
}

void agent_hook(struct client *client, const struct desk_request *request)
{
    const json_t *approve = json_object_get(json_object_get(client->broker->brief, "policy"), "approve");
    CLEANUP(word_clear) struct word word = {0};
    struct error error;
    if (word_read(client, request, &word) < 0)
        return;
    (void)note(client, &word, &error);
    /* A call that cannot be read could be a listed one. */
    if (word.tool ? approve_lists_tool(approve, word.tool, word.text)
                  : json_array_size(json_object_get(approve, "tools")) > 0)
        (void)ask(client, &word, "approve.tools");
    else
        desk_reply(client, NULL);
}
