#include "broker/gateway/http_read.h"

#include "broker/gateway/conn.h"
#include "common/text.h"

#include <string.h>
#include <strings.h>

#define CODING "Transfer-Encoding"
#define SKIP_BODY 1 /* As the result of on_headers_complete. */

static int fault(struct http_reader *reader, const char *text)
{
    reader->fault = text;
    return -1;
}

static bool is_request(const struct http_reader *reader)
{
    return reader->parser.type == HTTP_REQUEST;
}

/* Outside its body, a request has CR and LF only as a pair, and no folded line. */
static int check_lines(struct http_reader *reader, const char *end)
{
    for (; is_request(reader) && reader->unchecked < end; reader->unchecked++) {
        char c = *reader->unchecked;
        if (reader->after_chunk && c != '\r')
            return fault(reader, "a chunk is longer than it says");
        if ((reader->previous == '\r') != (c == '\n'))
            return fault(reader, "a line does not end with CR LF");
        if (reader->previous == '\n' && (c == ' ' || c == '\t'))
            return fault(reader, "a line is folded");
        reader->previous = c;
        reader->after_chunk = false;
    }
    return 0;
}

static int end_field(struct http_reader *reader)
{
    struct buf *value = &reader->value;
    while (value->len > 0 && (value->data[value->len - 1] == ' ' || value->data[value->len - 1] == '\t'))
        buf_truncate(value, value->len - 1);
    reader->too_large = reader->head.count == HTTP_FIELDS_MAX;
    if (reader->too_large || strlen(buf_text(value)) != value->len ||
        http_head_add(&reader->head, buf_text(&reader->name), buf_text(value)) < 0)
        return fault(reader, "a header has a character that is not allowed");
    /* http-parser takes such a name for the real one, and so might a server. */
    if (reader->name.len > strlen(CODING) && strncasecmp(reader->name.data, CODING, strlen(CODING)) == 0)
        return fault(reader, "a header's name could be taken for " CODING);
    buf_clear(&reader->name);
    buf_clear(value);
    reader->in_value = false;
    return 0;
}

static int on_target(http_parser *parser, const char *at, size_t len)
{
    struct http_reader *reader = parser->data;
    if (text_has_control(at, len))
        return fault(reader, "its first line has a control character");
    return buf_add(&reader->target, at, len);
}

static int on_name(http_parser *parser, const char *at, size_t len)
{
    struct http_reader *reader = parser->data;
    if (reader->stage != HTTP_IN_HEAD)
        return 0;
    return reader->in_value && end_field(reader) < 0 ? -1 : buf_add(&reader->name, at, len);
}

static int on_value(http_parser *parser, const char *at, size_t len)
{
    struct http_reader *reader = parser->data;
    reader->in_value = true;
    return reader->stage == HTTP_IN_HEAD ? buf_add(&reader->value, at, len) : 0;
}

static bool is_bodiless_reply(const struct http_reader *reader)
{
    unsigned status = reader->head.status;
    return !is_request(reader) &&
           (reader->asked == HTTP_HEAD || reader->asked == HTTP_CONNECT || status < 200 ||
            status == HTTP_STATUS_NO_CONTENT || status == HTTP_STATUS_NOT_MODIFIED);
}

/* Reads the framing from the fields, and goes on only if http-parser came to the same. */
static int find_framing(struct http_reader *reader)
{
    struct http_head *head = &reader->head;
    const char *coding = http_head_get(head, CODING);
    const char *length = http_head_get(head, "Content-Length");
    if (http_head_count(head, CODING) + http_head_count(head, "Content-Length") > 1)
        return fault(reader, "it gives the length of its body more than once");
    if ((coding != NULL) != ((reader->parser.flags & F_CHUNKED) != 0) ||
        (coding && (strcasecmp(coding, "chunked") != 0 || head->version_1_0)))
        return fault(reader, "its Transfer-Encoding is not HTTP/1.1's \"chunked\"");
    if ((length != NULL) != ((reader->parser.flags & F_CONTENTLENGTH) != 0) ||
        (length && (text_to_number(length, INT64_MAX, &head->length) < 0 ||
                    head->length != reader->parser.content_length)))
        return fault(reader, "its Content-Length is not a number");

    if (coding || length)
        head->framing = coding ? HTTP_CHUNKED : HTTP_SIZED;
    else
        head->framing = is_request(reader) ? HTTP_NO_BODY : HTTP_UNTIL_CLOSE;
    http_head_remove(head, "Content-Length");
    return 0;
}

static int on_head(http_parser *parser)
{
    struct http_reader *reader = parser->data;
    struct http_head *head = &reader->head;
    if (reader->in_value && end_field(reader) < 0)
        return -1;
    if (parser->http_major != 1 || (!is_request(reader) && parser->status_code < 100))
        return fault(reader, "it is not HTTP/1.1 or HTTP/1.0");

    head->method = parser->method;
    head->status = parser->status_code;
    head->target = xstrdup(buf_text(&reader->target));
    head->version_1_0 = parser->http_minor == 0;
    head->keep_alive = !head->version_1_0 && !http_head_lists(head, "Connection", "close");
    head->websocket = parser->upgrade && !head->version_1_0 && http_head_lists(head, "Upgrade", "websocket");
    bool bodiless = is_bodiless_reply(reader);
    if (!bodiless && find_framing(reader) < 0)
        return -1;
    http_head_strip(head);

    reader->stage = HTTP_IN_BODY;
    http_parser_pause(parser, 1);
    return bodiless ? SKIP_BODY : 0;
}

static int on_body(http_parser *parser, const char *at, size_t len)
{
    struct http_reader *reader = parser->data;
    if (check_lines(reader, at) < 0)
        return -1;
    reader->unchecked = at + len;
    reader->after_chunk = reader->head.framing == HTTP_CHUNKED && parser->content_length == 0;
    reader->previous = '\0';
    return evbuffer_add(reader->body, at, len);
}

static int on_complete(http_parser *parser)
{
    struct http_reader *reader = parser->data;
    reader->stage = HTTP_COMPLETE;
    http_parser_pause(parser, 1);
    return 0;
}

static const http_parser_settings callbacks = {
    .on_url = on_target,
    .on_status = on_target,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_head,
    .on_body = on_body,
    .on_message_complete = on_complete,
};

static int explain(const struct http_reader *reader, struct refusal *refusal)
{
    const char *cause = reader->fault ? reader->fault : http_errno_description(reader->parser.http_errno);
    if (reader->too_large)
        cause = is_request(reader)
                    ? "its head is over 64 KiB or has over 256 fields; send fewer or shorter ones"
                    : "its head is over 64 KiB or has over 256 fields";
    if (!is_request(reader))
        return refuse(refusal, HTTP_STATUS_BAD_GATEWAY, "the server's reply cannot be passed on: %s.", cause);
    return refuse(refusal,
                  reader->too_large ? HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE : HTTP_STATUS_BAD_REQUEST,
                  "the request is malformed: %s.", cause);
}

/* Parses at most `max` bytes from the front of an input that is not empty. */
static int feed(struct http_reader *reader, struct evbuffer *input, size_t max)
{
    size_t len = 0;
    const char *bytes = buffer_front(input, &len);
    bool in_head = reader->stage == HTTP_IN_HEAD;

    reader->unchecked = bytes;
    size_t used = http_parser_execute(&reader->parser, &callbacks, bytes, len < max ? len : max);
    if (reader->parser.http_errno == HPE_PAUSED)
        http_parser_pause(&reader->parser, 0);
    if (reader->parser.http_errno != HPE_OK || check_lines(reader, bytes + used) < 0)
        return -1;
    reader->head_len += in_head ? used : 0;
    return evbuffer_drain(input, used);
}

int http_read_head(struct http_reader *reader, struct evbuffer *input, struct refusal *refusal)
{
    while (reader->stage == HTTP_IN_HEAD && evbuffer_get_length(input) > 0) {
        reader->too_large = reader->head_len == HTTP_HEAD_MAX;
        if (reader->too_large || feed(reader, input, HTTP_HEAD_MAX - reader->head_len) < 0)
            return explain(reader, refusal);
        /* http-parser pauses before the head's last byte, which completes a message with no body. */
        if (reader->stage != HTTP_IN_HEAD && feed(reader, input, 1) < 0)
            return explain(reader, refusal);
    }
    return 0;
}

int http_read_body(struct http_reader *reader, struct evbuffer *input, struct refusal *refusal)
{
    /* In one block, it need not be copied again to be searched and sent. */
    if (reader->stage == HTTP_IN_BODY && evbuffer_get_length(input) > 0 &&
        evbuffer_get_length(reader->body) == 0)
        evbuffer_expand(reader->body, evbuffer_get_length(input));
    while (reader->stage == HTTP_IN_BODY && evbuffer_get_length(input) > 0)
        if (feed(reader, input, SIZE_MAX) < 0)
            return explain(reader, refusal);
    return 0;
}

static void expect(struct http_reader *reader, enum http_parser_type type)
{
    http_reader_clear(reader);
    reader->target = reader->name = reader->value = BUF(HTTP_HEAD_MAX);
    reader->body = evbuffer_new();
    http_parser_init(&reader->parser, type);
    reader->parser.data = reader;
}

void http_expect_request(struct http_reader *reader)
{
    expect(reader, HTTP_REQUEST);
}

void http_expect_reply(struct http_reader *reader, enum http_method asked)
{
    expect(reader, HTTP_RESPONSE);
    reader->asked = asked;
}

void http_reader_clear(struct http_reader *reader)
{
    http_head_clear(&reader->head);
    buf_clear(&reader->target);
    buf_clear(&reader->name);
    buf_clear(&reader->value);
    if (reader->body)
        evbuffer_free(reader->body);
    *reader = (struct http_reader){0};
}
