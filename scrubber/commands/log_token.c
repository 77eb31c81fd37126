/* `stint log --token`: to whom a credential was lent, in which run, and by which rule. */
#include "common/digest.h"
#include "common/io.h"
#include "common/log_reader.h"
#include "common/progress.h"
#include "common/text.h"
#include "scrubber/commands/commands.h"
#include "scrubber/commands/log.h"

#include <stdio.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#define INPUT_MAX MIB
#define LOANS_MAX 10000
#define BASE64_DIGITS 43
#define SEPARATORS " \t\r\n\"',"

/* A SHA-256 in either alphabet of base64, as GitHub's audit log has it in `hashed_token`. */
static bool from_base64(const char *word, struct digest *digest)
{
    if (strspn(word, TEXT_ALNUM "+/-_") != BASE64_DIGITS || strlen(word) > BASE64_DIGITS + 1)
        return false;
    AUTO_BUF struct buf bytes = BUF(sizeof(digest->hex) / 2);
    (void)buf_add_from_base64(&bytes, word, BASE64_DIGITS);
    text_hex(bytes.data, bytes.len, digest->hex);
    return true;
}

/* Each reading of a word, as a token_sha256 or an access_key_id would hold it. */
static void add_readings(json_t *wanted, const char *word)
{
    struct digest digest = digest_of_text(word);
    json_object_set_new(wanted, digest.hex, json_true());
    if (from_base64(word, &digest))
        json_object_set_new(wanted, digest.hex, json_true());
    if (text_copy(digest.hex, sizeof(digest.hex), word, strlen(word)) == 0) {
        json_object_set_new_nocheck(wanted, digest.hex, json_true());
        text_lower(digest.hex);
        json_object_set_new_nocheck(wanted, digest.hex, json_true());
    }
}

/* From a terminal, one line that is not echoed. */
static int read_input(struct buf *text)
{
    struct termios usual;
    if (tcgetattr(STDIN_FILENO, &usual) < 0)
        return read_all(STDIN_FILENO, text);
    struct termios quiet = usual;
    /* Without ISIG, since a Ctrl-C would leave the echo off; it ends the line instead. */
    quiet.c_lflag &= ~(tcflag_t)(ECHO | ISIG);
    quiet.c_cc[VEOL] = usual.c_cc[VINTR];
    (void)tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
    say("paste the token, which is not shown, and press Enter");
    ssize_t n = read_some(STDIN_FILENO, text);
    (void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    return n < 0 ? -1 : 0;
}

static json_t *read_wanted(struct error *error)
{
    AUTO_BUF struct buf text = BUF(INPUT_MAX);
    if (read_input(&text) < 0 || buf_add_char(&text, '\n') < 0) {
        error_set_errno(error, "cannot read up to %zu KiB from stdin", INPUT_MAX / KIB);
        return NULL;
    }
    json_auto_t *wanted = json_object();
    char *rest = NULL;
    for (char *word = strtok_r(text.data, SEPARATORS, &rest); word;
         word = strtok_r(NULL, SEPARATORS, &rest)) {
        add_readings(wanted, word);
        /* As in NAME=VALUE, and in a URL's USER:PASSWORD@HOST. */
        char *value = word + strcspn(word, "=");
        if (value[0] && value[1])
            add_readings(wanted, value + 1);
        char *at = strrchr(word, '@');
        char *colon = at ? memrchr(word, ':', (size_t)(at - word)) : NULL;
        if (colon) {
            *at = '\0';
            add_readings(wanted, colon + 1);
        }
    }
    error_set(error, "stdin is empty; give it a token, its SHA-256 in hex or base64, or an AWS key id");
    return json_object_size(wanted) > 0 ? TAKE(wanted) : NULL;
}

static bool is_wanted(const json_t *wanted, const json_t *record)
{
    return json_object_get(wanted, json_text_or(record, "token_sha256", " ")) ||
           json_object_get(wanted, json_text_or(record, "access_key_id", " "));
}

static void note_revocation(json_t *loans, json_t *record)
{
    JSON_EACH (loan, loans)
        if (json_equal(json_object_get(json_object_get(loan, "issue"), "token_sha256"),
                       json_object_get(record, "token_sha256")))
            json_object_set(loan, "revoke", record);
}

/* A service's caller is in the record itself. A run's person is its user. */
static json_t *person_of(const json_t *issue, const json_t *start)
{
    const json_t *requester = json_object_get(issue, "requester");
    if (json_text_at(start, "user") && !json_text_at(requester, "subject"))
        return json_sprintf("%s@%s", json_text_at(start, "user"), json_text_or(start, "host", ""));
    const char *subject = json_text_at(requester, "subject");
    const char *user = json_text_or(requester, "user", "");
    if (subject && user[0])
        return json_sprintf("%s (%s)", user, subject);
    return subject || user[0] ? json_string(subject ? subject : user) : json_null();
}

/* A list of {run, person, rule, issue, start?, revoke?}. */
static json_t *find_loans(struct log_reader *reader, const json_t *wanted)
{
    PROGRESS("searching the log");
    json_t *loans = json_array();
    json_auto_t *starts = json_object();
    for (;;) {
        json_auto_t *record = log_next_record(reader, NULL);
        const char *event = json_text_at(record, "event");
        const char *run = json_text_at(record, "run");
        if (!record)
            return loans;
        json_t *start = json_object_get(starts, run);
        if (text_equal(event, "run.start"))
            json_object_set_new(starts, run,
                                json_pack("{sO* sO* sO* sO*}", "user", json_object_get(record, "user"),
                                          "host", json_object_get(record, "host"), "workspace",
                                          json_object_get(record, "workspace"), "command",
                                          json_object_get(record, "command")));
        else if (text_equal(event, "run.end"))
            json_object_del(starts, run);
        else if (text_equal(event, "revoke"))
            note_revocation(loans, record);
        else if (!text_equal(event, "deny") && is_wanted(wanted, record))
            json_array_append_new(
                loans, json_pack("{ss so sO? sO sO*}", "run", run, "person", person_of(record, start), "rule",
                                 json_object_get(record, "rule"), "issue", record, "start", start));
        if (json_array_size(loans) > LOANS_MAX)
            json_array_remove(loans, 0);
    }
}

static char *fate_of(const json_t *issue, const json_t *revoke)
{
    if (text_equal(json_text_at(revoke, "outcome"), "revoked"))
        return xasprintf("revoked at %s (%s)", json_text_at(revoke, "time"),
                         json_text_or(revoke, "reason", ""));
    if (json_flag_at(issue, "static"))
        return xstrdup("a long-lived secret; replace it at its issuer");
    return xasprintf(
        "%s; its issuer ends it at %s", revoke ? "revoking it FAILED" : "not revoked",
        json_text_or(issue, "issuer_expires_at", json_text_or(issue, "expires_at", "an unknown time")));
}

static void print_loan(const json_t *loan)
{
    const json_t *issue = json_object_get(loan, "issue");
    const json_t *start = json_object_get(loan, "start");
    AUTO_FREE char *fate = fate_of(issue, json_object_get(loan, "revoke"));
    AUTO_FREE char *command = json_dumps(json_object_get(start, "command"), 0);
    AUTO_FREE char *permissions = json_dumps(json_object_get(issue, "permissions"), 0);
    command_print("run      %s", json_text_at(loan, "run"));
    command_print("person   %s", json_text_or(loan, "person", "not on record"));
    command_print("rule     %s", json_text_or(loan, "rule", "not on record"));
    command_print("lent     at %s by %s, for %s %s", json_text_at(issue, "time"),
                  json_text_or(issue, "provider", ""), json_text_or(issue, "repo", ""),
                  permissions ? permissions : json_text_or(issue, "role_arn", ""));
    if (command)
        command_print("command  %s in %s", command, json_text_or(start, "workspace", ""));
    command_print("now      %s", fate);
}

int log_trace_token(const json_t *policy, const json_t *options, struct error *error)
{
    bool as_json = json_flag_at(options, "json");
    json_auto_t *wanted = read_wanted(error);
    AUTO_READER struct log_reader reader = {0};
    if (!wanted || log_open_chosen(&reader, policy, options, error) < 0)
        return -1;
    json_auto_t *loans = find_loans(&reader, wanted);
    if (log_check(&reader, error) < 0)
        return -1;
    if (as_json)
        command_print_json(loans);
    for (size_t i = 0; !as_json && i < json_array_size(loans); i++) {
        if (i > 0)
            putchar('\n');
        print_loan(json_array_get(loans, i));
    }
    if (json_array_size(loans) == LOANS_MAX)
        say("only the last %d loans are shown", LOANS_MAX);
    return json_array_size(loans) > 0 ? 0
                                      : fail(error, "the log has no loan of that; it was lent elsewhere, or "
                                                    "retention has removed its record");
}
