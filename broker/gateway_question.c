#include "broker/gateway_question.h"

#include "broker/approval/question.h"
#include "common/network.h"
#include "common/policy/approve.h"
#include "common/text.h"

#include <string.h>

#define WORD_MAX 256
#define SUBJECT_SHOWN 120
#define ID_SHOWN 12

static json_t *word_at(const json_t *object, const char *key)
{
    const char *text = json_text_or(object, key, "");
    AUTO_FREE char *start = xstrndup(text, WORD_MAX);
    return json_printable(start);
}

static json_t *connect_question(const json_t *brief, const json_t *message)
{
    const json_t *network = json_object_get(brief, "network");
    const char *text = json_text_or(message, "target", "");
    struct endpoint target;
    if (endpoint_parse(text, strlen(text), &target) < 0 || !network_asks(network, &target))
        return NULL;
    struct endpoint_text name = endpoint_format(&target, 0);
    AUTO_FREE char *title = xasprintf("Connect to %s", name.text);
    json_t *question = question_new("connect", NETWORK_RULE_ASK, json_string(name.text), title);
    question_add_line(question, "%s",
                      network_judges(network, &target)
                          ? "The gateway's rules for this host still apply."
                          : "The command could send this host anything that it can read.");
    question_bind(question, "every connection to this host and port", json_string(name.text), NULL);
    json_object_set_new(question, "repeatable", json_true());
    return question;
}

static json_t *checked_ref(struct redactor *redactor, const json_t *given)
{
    static const char *const keys[] = {"old", "new", "change", "rule", NULL};
    json_t *ref = json_pack("{s[] so}", "subjects", "ref",
                            question_text(redactor, json_text_or(given, "ref", ""), WORD_MAX));
    STRV_EACH (key, keys)
        json_object_set_new(ref, key, word_at(given, key));
    JSON_EACH (subject, json_object_get(given, "subjects"))
        if (json_is_string(subject))
            json_array_append_new(json_object_get(ref, "subjects"),
                                  question_text(redactor, json_string_value(subject), SUBJECT_SHOWN));
    return ref;
}

static void describe_ref(json_t *question, struct redactor *redactor, const json_t *ref, const json_t *given)
{
    const char *name = json_text_at(ref, "ref");
    const char *change = json_text_at(ref, "change");
    const char *old = json_text_at(ref, "old");
    const char *new = json_text_at(ref, "new");
    const char *rule = json_text_at(ref, "rule");
    if (text_equal(change, "create"))
        question_add_line(question, "create %s at %.*s (%s)", name, ID_SHOWN, new, rule);
    else if (text_equal(change, "delete"))
        question_add_line(question, "DELETE %s, which is at %.*s (%s)", name, ID_SHOWN, old, rule);
    else
        question_add_line(question, "%s %s from %.*s to %.*s (%s)",
                          text_equal(change, "fast-forward") ? "fast-forward, with no force," : "FORCE", name,
                          ID_SHOWN, old, ID_SHOWN, new, rule);
    question_admit_gaps(question, redactor, json_text_or(given, "ref", ""), WORD_MAX);
    if (json_array_size(json_object_get(ref, "subjects")) > 0)
        question_add_line(question, "  Subjects, as the sandbox wrote them:");
    JSON_EACH (subject, json_object_get(ref, "subjects"))
        question_quote(question, redactor, json_string_value(subject));
    if (!json_flag_at(given, "complete"))
        question_add_line(question, "  It may bring further commits, which are NOT SHOWN.");
}

/*
 * The sandbox can pad a prompt until a line is off the screen. So the title, which a desktop always shows,
 * and the scope, which stands last on a terminal, both say what would be lost.
 */
static const char *loss_by(const char *change)
{
    if (text_equal(change, "create") || text_equal(change, "fast-forward"))
        return NULL;
    return text_equal(change, "delete") ? "DELETE" : "FORCE";
}

static char *push_title(const json_t *loan, json_t *refs)
{
    json_auto_t *losses = json_array();
    AUTO_BUF struct buf words = BUF(KIB);
    JSON_EACH (ref, refs) {
        const char *loss = loss_by(json_text_at(ref, "change"));
        if (loss && !json_list_has(losses, loss)) {
            json_list_add(losses, loss);
            buf_printf(&words, "%s%s", words.len ? " and " : ", with ", loss);
        }
    }
    return xasprintf("Push to %s/%s%s", json_text_at(loan, "host"), json_text_at(loan, "repo"),
                     buf_text(&words));
}

static json_t *push_question(struct redactor *redactor, const json_t *loan, const char *rule,
                             const json_t *message)
{
    json_auto_t *refs = json_array();
    json_auto_t *moves = json_array();
    json_auto_t *kinds = json_array();
    AUTO_BUF struct buf names = BUF(64 * KIB);
    AUTO_BUF struct buf covers = BUF(64 * KIB);
    JSON_EACH (given, json_object_get(message, "refs")) {
        json_t *ref = checked_ref(redactor, given);
        const char *name = json_text_or(given, "ref", "");
        const char *loss = loss_by(json_text_at(ref, "change"));
        json_array_append_new(refs, ref);
        json_array_append_new(moves,
                              json_pack("[sss]", name, json_text_at(ref, "old"), json_text_at(ref, "new")));
        if (!json_flag_at(given, "asked"))
            continue;
        /* A lasting yes to adding commits is none to losing them. */
        json_array_append_new(kinds, json_pack("[ss?]", name, loss));
        buf_printf(&covers, "%s %s %s", covers.len ? " and" : "pushes that", loss ? loss : "add to",
                   json_text_at(ref, "ref"));
        buf_printf(&names, " %s", json_text_at(ref, "ref"));
    }
    AUTO_FREE char *target = xasprintf("%s%s", json_text_at(loan, "repo"), buf_text(&names));
    AUTO_FREE char *title = push_title(loan, refs);
    json_t *question =
        question_new("push", rule, question_text(redactor, target, QUESTION_TARGET_MAX), title);
    question_add_facts(question, json_pack("{sO}", "refs", refs));
    for (size_t i = 0; i < json_array_size(refs); i++)
        describe_ref(question, redactor, json_array_get(refs, i),
                     json_array_get(json_object_get(message, "refs"), i));
    question_bind(question, buf_text(&covers),
                  json_pack("[ssO]", json_text_at(loan, "host"), json_text_at(loan, "repo"), kinds),
                  TAKE(moves));
    return question;
}

static void describe_body(json_t *question, struct redactor *redactor, const json_t *message)
{
    const char *body = json_text_or(message, "body", "");
    if (json_text_or(message, "query", "")[0]) {
        question_add_line(question, "Its query, as the sandbox wrote it:");
        question_quote(question, redactor, json_text_at(message, "query"));
    }
    if (body[0]) {
        question_add_line(question, "Its body, as the sandbox wrote it:");
        question_quote(question, redactor, body);
    }
    if (json_flag_at(message, "abridged"))
        question_add_line(question, "The ends of its long texts are NOT SHOWN. The body has %lld bytes.",
                          (long long)json_number_at(message, "body_len"));
}

static json_t *api_question(struct redactor *redactor, const json_t *loan, const char *rule,
                            const json_t *message)
{
    json_auto_t *action = word_at(message, "action");
    const char *call = json_text_or(message, "call", "");
    json_auto_t *shown = question_text(redactor, call, QUESTION_TEXT_MAX);
    AUTO_FREE char *title = xasprintf("API call on %s/%s: %s", json_text_at(loan, "host"),
                                      json_text_at(loan, "repo"), json_string_value(action));
    json_t *question = question_new("api", rule, json_incref(shown), title);
    question_add_facts(
        question, json_pack("{sO so}", "action", action, "body_sha256", word_at(message, "body_sha256")));
    question_add_line(question, "%s", json_string_value(shown));
    question_admit_gaps(question, redactor, call, QUESTION_TEXT_MAX);
    describe_body(question, redactor, message);
    const char *query = json_text_or(message, "query", "");
    const char *aim = json_text_at(message, "aim_sha256");
    json_auto_t *named = question_text(redactor, call, WORD_MAX);
    AUTO_FREE char *covers =
        xasprintf("%s, with %sany body%s", json_string_value(named), query[0] ? "this query and " : "",
                  aim ? " that has the same ids, names, branches and force" : "");
    question_bind(question, covers, json_pack("[ssss s?]", title, rule, call, query, aim),
                  json_string(json_text_or(message, "body_sha256", "")));
    return question;
}

json_t *gateway_question(const json_t *brief, struct redactor *redactor, const json_t *message)
{
    const char *what = json_text_at(message, "what");
    if (text_equal(what, "connect"))
        return connect_question(brief, message);

    const json_t *loan =
        json_array_get(json_object_get(brief, "loans"), (size_t)json_number_at(message, "loan"));
    const json_t *approve = json_object_get(json_object_get(brief, "policy"), "approve");
    bool push = text_equal(what, "push");
    bool outside = json_flag_at(message, "outside");
    bool asked = outside ? text_equal(json_text_at(loan, "otherwise"), "ask")
                         : approve_confirms(approve, push ? "push" : "api-write");
    if (!asked || !json_text_at(loan, "stand_in") || !json_text_at(loan, "host") ||
        !json_text_at(loan, "repo"))
        return NULL;
    json_t *question = (push ? push_question : api_question)(
        redactor, loan, outside ? "otherwise" : "approve.confirm", message);
    question_add_facts(question, json_pack("{ss ss}", "provider", json_text_at(loan, "provider"), "repo",
                                           json_text_at(loan, "repo")));
    return question;
}
