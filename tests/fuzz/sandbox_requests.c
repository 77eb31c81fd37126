/*
 * What a sandbox hands the broker as free bytes: a commit to sign, and an agent's words. The desk, the
 * signing thread and the queue of approvals have stand-ins here. The log is real.
 */
#include "broker/operations.h"
#include "broker/worker.h"
#include "common/io.h"
#include "common/wire.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <regex.h>

#define SECRET "secret-of-a-dummy"
#define LISTED_WORDS "npm publish"

static struct outcome {
    unsigned endings;
    bool refused, signs, asks;
} outcome;

static void require_harmless(const char *text)
{
    REQUIRE(text && !text_has_control(text, strlen(text)) && !strstr(text, SECRET));
}

void desk_notice(UNUSED const struct client *client, UNUSED const char *text)
{
    REQUIRE(outcome.asks);
}

void desk_reply(UNUSED struct client *client, UNUSED const struct buf *fields)
{
    outcome.endings++;
}

void desk_refuse(UNUSED struct client *client, const char *reason)
{
    require_harmless(reason);
    outcome.endings++;
    outcome.refused = true;
}

int worker_run(UNUSED struct event_base *base, UNUSED void (*work)(void *), UNUSED void (*done)(void *),
               UNUSED void *data, struct error *error)
{
    outcome.signs = true;
    return fail(error, "there is no key");
}

bool approvals_ask(UNUSED struct approvals *approvals, json_t *question, approval_done *done, void *data)
{
    require_harmless(json_text_at(json_object_get(question, "facts"), "target"));
    JSON_EACH (line, json_object_get(question, "lines"))
        require_harmless(json_string_value(line));
    json_decref(question);
    outcome.asks = true;
    done(data, &(struct verdict){.why = "the user said no"});
    return false;
}

static void check_log(const char *path)
{
    AUTO_BUF struct buf log = BUF(AUDIT_LINE_MAX);
    REQUIRE(read_file(AT_FDCWD, path, &log) == 0 && !holds(&log, SECRET));
    json_auto_t *record = log.len ? audit_parse(log.data, log.len - 1) : NULL;
    REQUIRE(log.len == 0 || record);
    if (text_equal(json_text_at(record, "event"), "note")) {
        REQUIRE(text_equal(json_text_at(record, "source"), "agent"));
        require_harmless(json_text_at(record, "text"));
        require_harmless(json_text_or(record, "tool", ""));
    }
}

/* Each request is answered once, and leaves one record at most. */
static struct outcome serve(void (*handle)(struct client *, const struct desk_request *),
                            const struct buf *payload, const char *target)
{
    AUTO_FREE char *log = scratch_file("requests/audit.jsonl", "", 0);
    json_auto_t *brief = json_pack("{s{s{ss} s{s[s]}}}", "policy", "signing", "command", "command:/sign",
                                   "approve", "tools", "*(*" LISTED_WORDS "*)");
    struct broker broker = {.brief = brief, .ledger.audit = {.path = log, .run = "fuzz"}};
    redactor_add(&broker.ledger.redactor, SECRET);
    AUTO_FREE char *hex = xcalloc(2, payload->len + 1);
    text_hex(buf_text(payload), payload->len, hex);

    outcome = (struct outcome){0};
    handle(&(struct client){.broker = &broker}, &(struct desk_request){.target = target, .payload = hex});
    REQUIRE(outcome.endings == 1);
    check_log(log);
    ledger_clear(&broker.ledger);
    return outcome;
}

static bool starts_as_a_commit(const char *text)
{
    static regex_t commit;
    static bool compiled;
    compiled = compiled ||
               regcomp(&commit, "^tree [0-9a-f]+\n(parent [0-9a-f]+\n)*author [^\n]*\ncommitter [^\n]*\n",
                       REG_EXTENDED | REG_NOSUB) == 0;
    return regexec(&commit, text, 0, NULL, 0) == 0;
}

bool fuzz_commit(const struct piece *in, UNUSED size_t count)
{
    AUTO_BUF struct buf commit = piece_planted(in, SECRET);
    bool signs = serve(git_sign, &commit, NULL).signs;
    REQUIRE(!signs || (starts_as_a_commit(commit.data) && strlen(commit.data) == commit.len));
    return signs;
}

/* The text, and the name of a tool. The hook accepts what it lets run unasked. */
bool fuzz_hook(const struct piece *in, size_t count)
{
    AUTO_BUF struct buf words = piece_planted(in, SECRET);
    const char *tool = count > 1 ? in[1].text : NULL;
    (void)serve(agent_note, &words, tool);
    REQUIRE(serve(agent_ask, &words, tool).refused);

    bool runs = !serve(agent_hook, &words, tool).refused;
    json_auto_t *call = json_loadb(buf_text(&words), words.len, JSON_ALLOW_NUL, NULL);
    const json_t *command = json_object_get(json_object_get(call, "tool_input"), "command");
    bool listed =
        json_text_at(call, "tool_name") && json_is_string(command) &&
        memmem(json_string_value(command), json_string_length(command), LISTED_WORDS, strlen(LISTED_WORDS));
    REQUIRE(!runs || !listed);
    return runs;
}
