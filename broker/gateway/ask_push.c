#include "broker/gateway/ask_push.h"

#include "broker/forge/pack.h"
#include "broker/gateway/ask_call.h"
#include "broker/gateway/channel.h"
#include "broker/gateway/errand.h"
#include "broker/gateway/judge_gitlab.h"
#include "common/text.h"

#include <string.h>

#define REFS_MOST 32
#define SUBJECTS_OF_REF 20
#define SUBJECTS_MOST 60
#define LOOKUPS_MOST 4
#define BAND_PROGRESS 2
#define BAND_ERROR 3

/*
 * The exchange's `call` holds the message for the broker, and "lookups": [{ref, head}], for the commits that
 * the forge has already, and which the pack therefore lacks.
 */

static void tell_git(struct exchange *exchange, char band, const char *text)
{
    AUTO_BUF struct buf packet = BUF(PACKET_MAX);
    packet_printf(&packet, "%c%s\n", band, text);
    relay_preface(exchange->relay, PUSH_RESULT_TYPE, &packet);
    exchange->prefaced = true;
}

void push_break_off(struct exchange *exchange, const char *text)
{
    AUTO_BUF struct buf end = BUF(KIB);
    buf_add_text(&end, PACKET_FLUSH);
    tell_git(exchange, BAND_ERROR, text);
    relay_answer(exchange->relay, HTTP_STATUS_OK, PUSH_RESULT_TYPE, &end);
}

/* git has been told 200 already. */
static void review_late_reply(struct exchange *exchange, struct http_head *reply)
{
    if (reply->status == HTTP_STATUS_OK)
        return;
    AUTO_FREE char *text =
        xasprintf("stint: the push was approved, but the forge answered with status %u.", reply->status);
    tell_git(exchange, BAND_ERROR, text);
    relay_refuse(exchange->relay, &(struct refusal){.status = HTTP_STATUS_BAD_GATEWAY});
}

bool push_shows_messages(const struct exchange *exchange)
{
    return exchange->push.side_band && exchange->push.reports && !exchange->request->version_1_0;
}

void push_say_where(struct exchange *exchange)
{
    if (!push_shows_messages(exchange))
        return;
    tell_git(exchange, BAND_PROGRESS,
             "stint: this push waits for the user's answer, which they give with `stint approve` in another "
             "terminal.");
    exchange->review = review_late_reply;
}

static void on_answer(void *context, const json_t *reply)
{
    struct exchange *exchange = context;
    if (!exchange_still_waits(exchange, reply))
        exchange->answered(exchange, json_text_at(reply, "error"));
}

static void add_subject(json_t *ref, const char *message, size_t *room)
{
    json_t *subjects = json_object_get(ref, "subjects");
    if (*room == 0 || json_array_size(subjects) == SUBJECTS_OF_REF) {
        json_object_set_new(ref, "complete", json_false());
        return;
    }
    size_t len = strcspn(message, "\n");
    AUTO_FREE char *subject = text_printable(message, len < PACK_SUBJECT_MAX ? len : PACK_SUBJECT_MAX);
    json_array_append_new(subjects, json_string(subject));
    --*room;
}

static void look_up_next(struct exchange *exchange);

/* Both forges list a comparison's commits oldest first. */
static void on_looked_up(void *context, unsigned status, struct bytes body)
{
    struct exchange *exchange = context;
    exchange->errand = NULL;
    json_t *lookups = json_object_get(exchange->call, "lookups");
    json_t *ref = json_object_get(json_array_get(lookups, 0), "ref");
    json_auto_t *reply = status == HTTP_STATUS_OK ? json_parse_object(body.at, body.len) : NULL;
    const json_t *commits = json_object_get(reply, "commits");
    size_t room = SUBJECTS_OF_REF;
    for (size_t i = json_array_size(commits); i-- > 0;) {
        const json_t *commit = json_array_get(commits, i);
        add_subject(
            ref,
            json_text_or(commit, "title", json_text_or(json_object_get(commit, "commit"), "message", "")),
            &room);
    }
    if (!json_is_array(commits) || json_number_at(reply, "total_commits") > (int64_t)json_array_size(commits))
        json_object_set_new(ref, "complete", json_false());
    json_array_remove(lookups, 0);
    look_up_next(exchange);
}

static void send_lookup(struct exchange *exchange)
{
    const json_t *lookup = json_array_get(json_object_get(exchange->call, "lookups"), 0);
    const char *old = json_text_at(json_object_get(lookup, "ref"), "old");
    const char *base = id_is_none(old) ? "HEAD" : old;
    const char *head = json_text_at(lookup, "head");
    char *target = site_is_gitlab(exchange->site)
                       ? gitlab_compare_target(exchange, base, head)
                       : xasprintf("%s/repos/%s/compare/%s...%s", json_text_at(exchange->site, "rest"),
                                   json_text_at(exchange->loan, "repo"), base, head);
    exchange_get_from_api(exchange, target, on_looked_up);
}

static void look_up_next(struct exchange *exchange)
{
    if (json_array_size(json_object_get(exchange->call, "lookups")) > 0) {
        exchange_borrow(exchange, send_lookup);
        return;
    }
    json_object_del(exchange->call, "lookups");
    channel_ask(exchange->gateway->channel, TAKE(exchange->call), on_answer, exchange);
}

/* Walks down from the ref's new id, as far as the pack goes. */
static void add_subjects(struct exchange *exchange, json_t *ref, const json_t *outline, size_t *room)
{
    json_t *lookups = json_object_get(exchange->call, "lookups");
    json_auto_t *seen = json_pack("{sb}", json_text_at(ref, "old"), true);
    json_auto_t *queue = json_pack("[O]", json_object_get(ref, "new"));
    JSON_EACH (item, queue) {
        const char *id = json_string_value(item);
        const json_t *object = json_object_get(outline, id);
        if (json_object_get(seen, id) || id_is_none(id) || !json_flag_at(ref, "complete"))
            continue;
        json_object_set_new(seen, id, json_true());
        if (object) {
            add_subject(ref, json_text_at(object, "subject"), room);
            json_array_extend(queue, json_object_get(object, "parents"));
        } else if (json_array_size(lookups) < LOOKUPS_MOST && !exchange->gateway->unattended) {
            json_array_append_new(lookups, json_pack("{sO ss}", "ref", ref, "head", id));
        } else {
            json_object_set_new(ref, "complete", json_false());
        }
    }
}

void ask_push(struct exchange *exchange, bool outside, push_answered *next)
{
    if (json_array_size(exchange->push.commands) > REFS_MOST) {
        next(exchange, "the user is asked about no more than 32 refs at a time");
        return;
    }
    exchange->answered = next;
    exchange->call =
        json_pack("{ss ss sO sb s[] s[]}", "op", "ask", "what", "push", "loan",
                  json_object_get(exchange->loan, "index"), "outside", outside, "refs", "lookups");
    bool complete = false;
    struct bytes pack = exchange_body(exchange, &complete);
    bytes_skip(&pack, exchange->push.pack_at);
    json_auto_t *outline = pack_outline(pack, exchange->push.sha256);
    size_t room = SUBJECTS_MOST;
    JSON_EACH (command, exchange->push.commands) {
        json_t *ref = json_copy(command);
        bool asked = json_text_at(command, "refusal") || gateway_confirms(exchange->gateway, "push");
        json_object_del(ref, "refusal");
        json_object_update_new(ref, json_pack("{sb sb s[]}", "asked", asked, "complete", true, "subjects"));
        json_array_append_new(json_object_get(exchange->call, "refs"), ref);
        add_subjects(exchange, ref, outline, &room);
    }
    look_up_next(exchange);
}
