/* Holds a push until each command is judged: by the loan, the workspace's refs, and the commit graph. */
#include "broker/forge/pack.h"
#include "broker/forge/push_rules.h"
#include "broker/forge/terms.h"
#include "broker/gateway/ask_call.h"
#include "broker/gateway/ask_push.h"
#include "broker/gateway/channel.h"
#include "broker/gateway/judge_gitlab.h"
#include "broker/gateway/judges.h"
#include "broker/gateway/record.h"
#include "common/text.h"

#include <string.h>

#define WINDOW_FIRST (64 * KIB)
#define WINDOW_MAX (4 * MIB)
#define COMPARES_MAX 16

/*
 * The exchange's notes hold:
 *
 *   head      the default branch, if the rules need it
 *   owned     {REF: ID} from the broker
 *   compares  [{command, head}] that the forge has yet to be asked about
 */

static const char *text_of(const struct exchange *exchange, const char *key)
{
    return json_text_at(exchange->loan, key);
}

static void review_advert(struct exchange *exchange, struct http_head *reply)
{
    if (reply->status / 100 == 3 && http_head_get(reply, "Location")) {
        /* git accepts a redirect only to the same service. */
        const char *location = http_head_get(reply, "Location");
        AUTO_FREE char *moved =
            xasprintf("%.*s?service=git-receive-pack", (int)strcspn(location, "?"), location);
        (void)http_head_set(reply, "Location", moved);
    }
    if (!exchange->converts_advert)
        return;
    (void)http_head_set(reply, "Content-Type", "application/x-git-receive-pack-advertisement");
    if (reply->framing == HTTP_SIZED)
        reply->framing = HTTP_CHUNKED;
}

void judge_push_start(struct exchange *exchange)
{
    if (!require_contents_write(exchange))
        return;
    AUTO_FREE char *target = xasprintf("%s?service=git-upload-pack", exchange->url.path);
    http_head_set_target(exchange->request, target);
    http_head_remove(exchange->request, "Git-Protocol, Range");
    exchange->converts_advert = true;
    exchange->review = review_advert;
    exchange_pass(exchange, "git.fetch", NULL);
}

static void learn_outcome(struct exchange *exchange, struct bytes report)
{
    channel_send(exchange->gateway->channel,
                 json_pack("{ss sO so}", "op", "pushed", "loan", json_object_get(exchange->loan, "index"),
                           "updates", push_accepted(&exchange->push, report)));
}

static json_t *describe(const struct exchange *exchange, json_t *command)
{
    json_t *fields = json_pack("{ss ss ss ss}", "provider", text_of(exchange, "provider"), "forge",
                               text_of(exchange, "forge"), "repo", text_of(exchange, "repo"), "grant",
                               text_of(exchange, "rule"));
    static const char *const keys[] = {"ref", "old", "new", "change", "rule", NULL};
    STRV_EACH (key, keys)
        json_object_set(fields, key, json_object_get(command, key));
    json_object_set(fields, "approval", exchange->approval);
    return fields;
}

static void refuse_push(struct exchange *exchange)
{
    const char *first = NULL;
    JSON_EACH (command, exchange->push.commands) {
        const char *refusal = json_text_at(command, "refusal");
        json_t *fields = describe(exchange, command);
        json_object_update_new(fields, json_pack("{ss ss}", "what", "push", "reason",
                                                 refusal ? refusal : "another ref of this push is refused"));
        if (!refusal)
            json_object_set_new(fields, "rule", json_string("push.all-or-none"));
        json_object_set_new(fields, "target",
                            json_sprintf("%s %s", text_of(exchange, "repo"), json_text_at(command, "ref")));
        record_refused_request(exchange->gateway->records, fields);
        first = first ? first : refusal;
    }
    AUTO_BUF struct buf report = BUF(2 * PUSH_REPORT_MAX);
    push_write_refusal(&exchange->push, &report);
    /* git shows nothing of an HTTP error here, and ends with "Everything up-to-date". */
    if (exchange->push.reports)
        relay_answer(exchange->relay, HTTP_STATUS_OK, PUSH_RESULT_TYPE, &report);
    else
        exchange_fail(exchange, HTTP_STATUS_FORBIDDEN, "%s.", first);
}

/* Returns whether the rules refuse any. `why` is the reason that asking did not help, or NULL. */
static bool judge_commands(struct exchange *exchange, const char *why)
{
    const json_t *owned = json_object_get(exchange->notes, "owned");
    AUTO_FREE char *otherwise = otherwise_words(exchange->loan, why);
    bool refused = false;
    JSON_EACH (command, exchange->push.commands) {
        push_judge(exchange->loan, json_text_or(exchange->notes, "head", ""),
                   json_text_at(owned, json_text_at(command, "ref")), otherwise, command);
        refused |= json_text_at(command, "refusal") != NULL;
    }
    return refused;
}

static void pass_push(struct exchange *exchange)
{
    json_t *records = json_array();
    JSON_EACH (command, exchange->push.commands) {
        json_t *fields = describe(exchange, command);
        json_object_set_new(fields, "decision", json_string("allow"));
        json_array_append_new(records, fields);
    }
    exchange->writes = true;
    exchange->learn = learn_outcome;
    exchange_pass_recorded(exchange, "push", records);
}

static void on_answered(struct exchange *exchange, const char *why)
{
    if (!why) {
        pass_push(exchange);
        return;
    }
    bool outside = judge_commands(exchange, why);
    JSON_EACH (command, outside ? NULL : exchange->push.commands)
        json_object_update_new(
            command, json_pack("{ss so}", "rule", "approve.confirm", "refusal",
                               json_sprintf("each push needs a yes (rule approve.confirm), and %s", why)));
    refuse_push(exchange);
}

static void decide_push(struct exchange *exchange)
{
    bool outside = judge_commands(exchange, NULL);
    if (outside && !loan_asks(exchange->loan))
        refuse_push(exchange);
    else if (outside || gateway_confirms(exchange->gateway, "push"))
        ask_push(exchange, outside, on_answered);
    else
        pass_push(exchange);
}

static void compare_next(struct exchange *exchange);

static void on_compared(void *context, unsigned status, struct bytes body)
{
    static const char *const descends[] = {"ahead", "identical", NULL};
    struct exchange *exchange = context;
    exchange->errand = NULL;
    json_t *compares = json_object_get(exchange->notes, "compares");
    json_auto_t *reply = status == HTTP_STATUS_OK ? json_parse_object(body.at, body.len) : NULL;
    json_t *command = json_object_get(json_array_get(compares, 0), "command");
    if (site_is_gitlab(exchange->site) ? text_equal(json_text_at(reply, "id"), json_text_at(command, "old"))
                                       : text_in(json_text_at(reply, "status"), descends))
        json_object_set_new(command, "fast_forward", json_true());
    json_array_remove(compares, 0);
    compare_next(exchange);
}

static char *compare_target(const struct exchange *exchange, const json_t *compare)
{
    const char *old = json_text_at(json_object_get(compare, "command"), "old");
    if (site_is_gitlab(exchange->site))
        return gitlab_merge_base_target(exchange, old, json_text_at(compare, "head"));
    /* Only the first page lists the changed files, with their patches. */
    return xasprintf("%s/repos/%s/compare/%s...%s?per_page=1&page=2", json_text_at(exchange->site, "rest"),
                     text_of(exchange, "repo"), old, json_text_at(compare, "head"));
}

static void send_compare(struct exchange *exchange)
{
    const json_t *compare = json_array_get(json_object_get(exchange->notes, "compares"), 0);
    exchange_get_from_api(exchange, compare_target(exchange, compare), on_compared);
}

static void compare_next(struct exchange *exchange)
{
    json_t *compares = json_object_get(exchange->notes, "compares");
    while (json_flag_at(json_object_get(json_array_get(compares, 0), "command"), "fast_forward"))
        json_array_remove(compares, 0);
    if (json_array_size(compares) > 0)
        exchange_borrow(exchange, send_compare);
    else
        decide_push(exchange);
}

static bool needs_proof(const json_t *command)
{
    return !id_is_none(json_text_at(command, "old")) && !id_is_none(json_text_at(command, "new"));
}

/* Marks what the commits prove. Returns what the forge could still prove. */
static json_t *prove_from(const struct exchange *exchange, const json_t *commits)
{
    json_t *compares = json_array();
    JSON_EACH (command, exchange->push.commands) {
        if (!needs_proof(command))
            continue;
        json_auto_t *frontier = pack_frontier(commits, exchange->push.shallow, json_text_at(command, "old"),
                                              json_text_at(command, "new"));
        json_object_set_new(command, "fast_forward", json_boolean(!frontier));
        JSON_EACH (id, frontier)
            if (json_array_size(compares) < COMPARES_MAX)
                json_array_append_new(compares, json_pack("{sO sO}", "command", command, "head", id));
    }
    return compares;
}

static void read_pack(struct exchange *exchange)
{
    bool complete = false;
    bool cut_short = false;
    struct bytes pack = exchange_body(exchange, &complete);
    size_t window = pack.len;
    bytes_skip(&pack, exchange->push.pack_at);
    json_auto_t *commits = pack_commits(pack, exchange->push.sha256, &cut_short);
    json_t *compares = prove_from(exchange, commits);
    json_object_set_new(exchange->notes, "compares", compares);
    if (json_array_size(compares) > 0 && cut_short && !complete && window < WINDOW_MAX)
        exchange_gather(exchange, window < WINDOW_MAX / 4 ? 4 * window : WINDOW_MAX, read_pack);
    else
        compare_next(exchange);
}

static void on_owned(void *context, const json_t *reply)
{
    struct exchange *exchange = context;
    json_object_set(exchange->notes, "owned", json_object_get(reply, "owned"));
    read_pack(exchange);
}

static void ask_what_is_owned(struct exchange *exchange)
{
    json_t *refs = json_array();
    JSON_EACH (command, exchange->push.commands)
        json_array_append(refs, json_object_get(command, "ref"));
    channel_ask(exchange->gateway->channel,
                json_pack("{ss sO so}", "op", "owned", "loan", json_object_get(exchange->loan, "index"),
                          "refs", refs),
                on_owned, exchange);
}

static void on_head(void *context, unsigned status, struct bytes body)
{
    struct exchange *exchange = context;
    exchange->errand = NULL;
    AUTO_FREE char *head = status == HTTP_STATUS_OK ? advert_read_head(body) : NULL;
    if (head) {
        json_object_set_new(exchange->notes, "head", json_bytes(head));
        ask_what_is_owned(exchange);
        return;
    }
    JSON_EACH (command, exchange->push.commands)
        json_object_update_new(
            command,
            json_pack(
                "{ss so}", "rule", "push.default-branch", "refusal",
                json_sprintf("the forge did not say which branch is the default (status %u), so this push "
                             "cannot be judged. Try again",
                             status)));
    refuse_push(exchange);
}

/* Asked at each push, since the default can change, and a client need not ask for the list of refs. */
static void ask_for_head(struct exchange *exchange)
{
    struct http_head request = {.method = HTTP_POST,
                                .target = xasprintf("/%s.git/git-upload-pack", text_of(exchange, "repo"))};
    (void)http_head_set(&request, "Content-Type", "application/x-git-upload-pack-request");
    (void)http_head_set(&request, "Accept", "application/x-git-upload-pack-result");
    (void)http_head_set(&request, "Git-Protocol", "version=2");
    exchange_sign(exchange, &request, NULL, NULL);
    AUTO_BUF struct buf body = BUF(KIB);
    advert_ask_head(exchange->push.sha256, &body);
    exchange->errand =
        errand_start(exchange->gateway, &exchange->route.target, &request, &body, on_head, exchange);
}

static void read_commands(struct exchange *exchange)
{
    bool complete = false;
    struct bytes body = exchange_body(exchange, &complete);
    struct error error = {"its commands are cut off, or too long"};
    int parsed = push_parse(body, &exchange->push, &error);
    if (parsed == 0 && !complete && body.len < WINDOW_MAX / 4)
        exchange_gather(exchange, 4 * body.len, read_commands);
    else if (parsed <= 0)
        exchange_deny(exchange, "push.malformed", "this push cannot be judged: %s", error.text);
    else if (json_array_size(exchange->push.commands) == 0) /* git's probe before a large push. */
        relay_answer(exchange->relay, HTTP_STATUS_OK, PUSH_RESULT_TYPE, &BUF(0));
    else if (json_object_get(exchange->loan, "push"))
        ask_what_is_owned(exchange);
    else
        exchange_borrow(exchange, ask_for_head);
}

void judge_push(struct exchange *exchange)
{
    if (!require_contents_write(exchange))
        return;
    if (http_head_get(exchange->request, "Content-Encoding")) {
        exchange_deny(exchange, "push.malformed", "a compressed push cannot be judged; send it as git does");
        return;
    }
    http_head_remove(exchange->request, "Git-Protocol");
    (void)http_head_set(exchange->request, "Content-Type", "application/x-git-receive-pack-request");
    exchange->notes = json_object();
    exchange_gather(exchange, WINDOW_FIRST, read_commands);
}
