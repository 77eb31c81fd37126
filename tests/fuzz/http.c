/* HTTP in the gateway and the service. */
#include "broker/gateway/http_read.h"
#include "broker/gateway/http_write.h"
#include "broker/gateway/mask.h"
#include "broker/gateway/target.h"
#include "broker/service/request.h"
#include "broker/service/wish.h"
#include "common/policy/kind.h"
#include "tests/fuzz/fuzz.h"

#define SECRET "dummy-dummy-token"

static void drain(struct evbuffer *from, struct buf *to)
{
    size_t len = evbuffer_get_length(from);
    if (len > 0)
        buf_add(to, evbuffer_pullup(from, -1), len);
    evbuffer_free(from);
}

static int read_message(struct http_reader *reader, const struct buf *message, size_t step)
{
    struct evbuffer *input = evbuffer_new();
    struct refusal refusal;
    int r = 0;
    for (size_t at = 0; r == 0 && at < message->len && reader->stage != HTTP_COMPLETE; at += step) {
        evbuffer_add(input, message->data + at, step < message->len - at ? step : message->len - at);
        r = http_read_head(reader, input, &refusal) < 0 ? -1 : http_read_body(reader, input, &refusal);
    }
    evbuffer_free(input);
    REQUIRE(r == 0 || !strstr(refusal.text, SECRET));
    bool until_close = reader->stage == HTTP_IN_BODY && reader->head.framing == HTTP_UNTIL_CLOSE;
    return reader->stage == HTTP_COMPLETE || until_close ? r : -1;
}

/* What would be sent on for a message that arrives `step` bytes at a time. Empty if it is refused. */
static struct buf relayed(const struct buf *message, bool request, size_t step)
{
    CLEANUP(http_reader_clear) struct http_reader reader = {0};
    request ? http_expect_request(&reader) : http_expect_reply(&reader, HTTP_GET);
    struct buf out = BUF(MIB);
    if (read_message(&reader, message, step) < 0)
        return out;
    struct evbuffer *output = evbuffer_new();
    (request ? http_write_request : http_write_reply)(output, &reader.head);
    http_write_body(output, reader.head.framing, reader.body);
    http_write_end(output, reader.head.framing);
    drain(output, &out);

    struct endpoint target;
    struct refusal refusal;
    if (request && target_from_url(&reader.head, &target, &refusal) == 0)
        REQUIRE(target_confirm(&reader.head, &target, PORT_HTTP, &refusal) == 0);
    return out;
}

static size_t count_fields(const struct buf *message)
{
    size_t count = 0;
    for (const char *at = buf_text(message); (at = strstr(at, "\r\n")) && at[2] != '\r'; at += 2)
        count++;
    return count;
}

/* How a message is cut into packets does not change its meaning, and what is sent on means the same again. */
static bool relay(const struct piece *in, bool request)
{
    AUTO_BUF struct buf message = piece_planted(in, SECRET);
    AUTO_BUF struct buf whole = relayed(&message, request, MIB);
    AUTO_BUF struct buf trickled = relayed(&message, request, 1 + in->len % 5);
    REQUIRE(whole.len == 0 || trickled.len == 0 || same_bytes(&whole, &trickled));
    REQUIRE((whole.len == 0) == (trickled.len == 0));
    AUTO_BUF struct buf again = relayed(&whole, request, MIB);
    /* The gateway's own Connection field can take a head over the limit. */
    REQUIRE(same_bytes(&whole, &again) || (again.len == 0 && count_fields(&whole) > HTTP_FIELDS_MAX));
    return whole.len > 0;
}

bool fuzz_http_request(const struct piece *in, UNUSED size_t count)
{
    return relay(in, true);
}

bool fuzz_http_reply(const struct piece *in, UNUSED size_t count)
{
    return relay(in, false);
}

/* A reply's body that shows the request's secret, cut anywhere. */
bool fuzz_mask(const struct piece *in, UNUSED size_t count)
{
    AUTO_BUF struct buf body = piece_planted(in, SECRET);
    CLEANUP(mask_clear) struct mask mask = {0};
    mask_add(&mask, SECRET, strlen(SECRET));
    struct evbuffer *from = evbuffer_new();
    struct evbuffer *to = evbuffer_new();
    for (size_t at = 0, step = 1 + in->len % 23; at < body.len; at += step) {
        evbuffer_add(from, body.data + at, step < body.len - at ? step : body.len - at);
        mask_move(&mask, to, from, false);
    }
    mask_move(&mask, to, from, true);
    evbuffer_free(from);
    AUTO_BUF struct buf out = BUF(MIB);
    drain(to, &out);
    REQUIRE(out.len == body.len && !holds(&out, SECRET));
    REQUIRE(holds(&body, SECRET) || same_bytes(&body, &out));
    return true;
}

/* Stands in for the service's own, which would answer on a connection. */
void request_reject(UNUSED struct request *request, enum http_status status, const char *text)
{
    REQUIRE(status >= HTTP_STATUS_BAD_REQUEST && text[0]);
}

/* The service's parameters: a target, a content type and a body. */
bool fuzz_form(const struct piece *in, UNUSED size_t count)
{
    json_auto_t *parameters = json_object();
    struct request request = {.parameters = parameters};
    http_head_set_target(&request.head, in[0].text);
    (void)http_head_add(&request.head, "Content-Type", in[1].text);
    bool accepted = request_read_parameters(&request, in[2].bytes, in[2].len) == 0;
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (parameters, name, values) {
        const char *value = request_parameter(&request, name);
        json_auto_t *valid = value ? json_string(value) : NULL;
        REQUIRE(!value || (valid && json_array_size(values) == 1 && !text_has_control(value, strlen(value))));
    }
    json_decref(request.body);
    http_head_clear(&request.head);
    return accepted;
}

static void check_wish(const struct wish *wish)
{
    REQUIRE((wish->repo.path[0] || wish->provider) && wish->ttl >= 0);
    /* GitHub reads no permissions as all of them. */
    REQUIRE(!wish->permissions || json_object_size(wish->permissions) > 0);
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach (wish->permissions, name, level)
        REQUIRE(text_made_of(name, TEXT_LOWER "_") && permission_rank(json_string_value(level)) > 0);
}

/* The form that is sent to /v1/token. */
bool fuzz_wish(const struct piece *in, UNUSED size_t count)
{
    json_auto_t *parameters = json_object();
    struct request request = {.parameters = parameters};
    CLEANUP(wish_clear) struct wish wish = {0};
    struct error error;
    http_head_set_target(&request.head, "/v1/token");
    (void)http_head_add(&request.head, "Content-Type", "application/x-www-form-urlencoded");
    bool accepted = request_read_parameters(&request, in->bytes, in->len) == 0 &&
                    wish_check_envelope(&request, &error) == 0 && wish_read(&request, &wish, &error) == 0;
    if (accepted)
        check_wish(&wish);
    http_head_clear(&request.head);
    return accepted;
}
