#include "broker/forge/push.h"

#include "common/text.h"

#include <string.h>

#define BAND_DATA 1
#define BAND_PIECE (32 * KIB)

bool id_is_none(const char *id)
{
    return text_made_of(id, "0");
}

static bool is_id(const struct push *push, const char *text)
{
    return text && text_made_of(text, TEXT_HEX) && strlen(text) == (push->sha256 ? SHA256_HEX : SHA1_HEX);
}

/* As git-check-ref-format(1) has it; and printable UTF-8, so that records and prompts show what is pushed. */
static bool is_ref(const char *ref)
{
    static const char *const malformed[] = {"*..*",     "*/.*", "*//*", "*@{*", "*.lock",
                                            "*.lock/*", "*/",   "*.",   NULL};
    if (!ref || strlen(ref) > PUSH_REF_MAX || !text_after(ref, "refs/"))
        return false;
    AUTO_FREE char *shown = text_printable(ref, strlen(ref));
    return text_equal(shown, ref) && !strpbrk(ref, " \t\n~^:?*[\\") && !text_matches_any(ref, malformed);
}

static int read_capabilities(struct push *push, struct bytes list, struct error *error)
{
    /* Not push-options, with which some forges merge, or skip CI. */
    static const char *const known[] = {
        "report-status", "report-status-v2",   "side-band-64k",        "quiet",   "atomic",       "ofs-delta",
        "delete-refs",   "object-format=sha1", "object-format=sha256", "agent=*", "session-id=*", NULL};
    AUTO_FREE char *words = xstrndup(list.at, list.len);
    if (text_has_control(list.at, list.len))
        return fail(error, "its capabilities hold a control character");
    char *rest = NULL;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (!text_matches_any(word, known))
            return fail(error, "it uses push options, or another capability that was not offered");
        push->reports |= text_after(word, "report-status") != NULL;
        push->side_band |= text_equal(word, "side-band-64k");
        push->sha256 |= text_equal(word, "object-format=sha256");
    }
    return 0;
}

static int add_command(struct push *push, char *line, struct error *error)
{
    const char *old = strsep(&line, " ");
    const char *new = strsep(&line, " ");
    if (!is_id(push, old) || !is_id(push, new))
        return fail(error, "it is signed, or a command is not OLD NEW REF");
    /* With no old id to compare, git's server would delete whatever is there. */
    if (id_is_none(old) && id_is_none(new))
        return fail(error, "it deletes a ref that the forge does not have; leave that one out");
    if (!is_ref(line))
        return fail(error, "a ref's name is not valid, or is longer than %d bytes; push it under another",
                    PUSH_REF_MAX);
    JSON_EACH (earlier, push->commands)
        if (text_equal(json_text_at(earlier, "ref"), line))
            return fail(error, "it names a ref twice");
    if (json_array_size(push->commands) == PUSH_COMMANDS_MAX)
        return fail(error, "it has over %d refs; push fewer at a time", PUSH_COMMANDS_MAX);
    return json_array_append_new(push->commands,
                                 json_pack("{ss ss ss}", "ref", line, "old", old, "new", new));
}

static int read_line(struct push *push, struct bytes payload, struct error *error)
{
    payload.len -= payload.at[payload.len - 1] == '\n';
    AUTO_FREE char *line = xstrndup(payload.at, payload.len);
    bytes_skip(&payload, strlen(line));
    bool first = json_array_size(push->commands) == 0;
    const char *shallow = text_after(line, "shallow ");
    if (first && payload.len == 0 && shallow) {
        if (!text_made_of(shallow, TEXT_HEX) || strlen(shallow) > SHA256_HEX ||
            json_object_size(push->shallow) == PUSH_SHALLOWS_MAX)
            return fail(error, "its shallow lines are malformed, or over %d", PUSH_SHALLOWS_MAX);
        return json_object_set_new(push->shallow, shallow, json_true());
    }
    if (payload.len > 0 && !first)
        return fail(error, "it has capabilities after its first command");
    if (payload.len > 0 &&
        read_capabilities(push, (struct bytes){payload.at + 1, payload.len - 1}, error) < 0)
        return -1;
    return add_command(push, line, error);
}

int push_parse(struct bytes body, struct push *push, struct error *error)
{
    push_clear(push);
    *push = (struct push){.commands = json_array(), .shallow = json_object()};
    struct bytes rest = body;
    struct bytes payload;
    enum packet_kind kind = PACKET_DATA;
    while ((kind = packet_take(&rest, &payload)) == PACKET_DATA)
        if (read_line(push, payload, error) < 0)
            return -1;
    push->pack_at = body.len - rest.len;
    return kind == PACKET_MALFORMED ? fail(error, "a packet's length is not valid") : kind == PACKET_END;
}

void push_clear(struct push *push)
{
    json_decref(push->commands);
    json_decref(push->shallow);
    *push = (struct push){0};
}

void push_write_refusal(const struct push *push, struct buf *report)
{
    AUTO_BUF struct buf lines = BUF(PUSH_REPORT_MAX);
    packet_printf(&lines, "unpack ok\n");
    JSON_EACH (command, push->commands)
        packet_printf(
            &lines, "ng %s stint: %s\n", json_text_at(command, "ref"),
            json_text_or(command, "refusal", "another ref of this push is refused; push this one alone"));
    buf_add_text(&lines, PACKET_FLUSH);
    if (!push->side_band) {
        buf_add(report, lines.data, lines.len);
        return;
    }
    for (size_t at = 0; at < lines.len; at += BAND_PIECE)
        packet_printf(report, "%c%.*s", BAND_DATA, (int)BAND_PIECE, lines.data + at);
    buf_add_text(report, PACKET_FLUSH);
}

json_t *push_accepted(const struct push *push, struct bytes report)
{
    AUTO_BUF struct buf lines = BUF(PUSH_REPORT_MAX);
    struct bytes payload;
    if (push->side_band) {
        while (packet_take(&report, &payload) == PACKET_DATA)
            if (payload.at[0] == BAND_DATA)
                buf_add(&lines, payload.at + 1, payload.len - 1);
        report = (struct bytes){buf_text(&lines), lines.len};
    }
    json_t *accepted = json_array();
    while (packet_take(&report, &payload) == PACKET_DATA) {
        AUTO_FREE char *line = packet_text(&payload);
        JSON_EACH (command, push->commands)
            if (text_equal(text_after(line, "ok "), json_text_at(command, "ref")))
                json_array_append_new(accepted,
                                      json_pack("{sO sO sO}", "ref", json_object_get(command, "ref"), "old",
                                                json_object_get(command, "old"), "new",
                                                json_object_get(command, "new")));
    }
    return accepted;
}
