#include "broker/gateway/http_read.h"
#include "broker/gateway/http_write.h"
#include "tests/unit/unit.h"

#include <string.h>

#define POST "POST / HTTP/1.1\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"
#define BYTES(text) (text), sizeof(text) - 1

/* Reads a request in pieces of `step` bytes. Gives it as it would be sent on, or the refusal's status. */
static char *rebuild(const char *bytes, size_t len, size_t step)
{
    CLEANUP(http_reader_clear) struct http_reader reader = {0};
    struct refusal refusal;
    struct evbuffer *buffer = evbuffer_new();
    int status = 0;
    http_expect_request(&reader);
    for (size_t at = 0; at < len && status == 0; at += step) {
        evbuffer_add(buffer, bytes + at, step < len - at ? step : len - at);
        status =
            http_read_head(&reader, buffer, &refusal) < 0 ? -1 : http_read_body(&reader, buffer, &refusal);
    }
    evbuffer_drain(buffer, len);
    if (status < 0) {
        evbuffer_add_printf(buffer, "%d", (int)refusal.status);
    } else if (reader.stage == HTTP_COMPLETE) {
        http_write_request(buffer, &reader.head);
        http_write_body(buffer, reader.head.framing, reader.body);
        http_write_end(buffer, reader.head.framing);
    }
    evbuffer_add(buffer, "", 1);
    char *text = xstrdup((const char *)evbuffer_pullup(buffer, -1));
    evbuffer_free(buffer);
    return text;
}

static const struct {
    const char *bytes;
    size_t len;
    const char *result;
} requests[] = {
    {BYTES("GET /a?b HTTP/1.1\r\nx-y:\t z \r\nEmpty:\r\n\r\n"),
     "GET /a?b HTTP/1.1\r\nx-y: z\r\nEmpty: \r\n\r\n"},
    {BYTES("GET / HTTP/1.0\r\n\r\n"), "GET / HTTP/1.1\r\nConnection: close\r\n\r\n"},
    {BYTES(POST "content-length: 002\r\n\r\n\n\nGET"), POST "Content-Length: 2\r\n\r\n\n\n"},
    {BYTES(POST "transfer-encoding: CHUNKED\r\n\r\n1;a=b\r\n\r\r\n01\r\ny\r\n0\r\nHost: late\r\n\r\n"),
     CHUNKED "2\r\n\ry\r\n0\r\n\r\n"},
    {BYTES(POST
           "Connection: x, content-length\r\nX: 1\r\nProxy-Authorization: 2\r\nContent-Length: 1\r\n\r\nz"),
     POST "Content-Length: 1\r\n\r\nz"},
    {BYTES(POST "Connection: upgrade\r\nUpgrade: h2c\r\n\r\n"), POST "\r\n"},
    {BYTES(POST "upgrade: WebSocket\r\nconnection: keep-alive, Upgrade\r\n\r\n"),
     POST "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"},

    {BYTES(POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\nx"), "400"},
    {BYTES(POST "Content-Length: 1, 1\r\n\r\nx"), "400"},
    {BYTES(POST "Content-Length: +1\r\n\r\nx"), "400"},
    {BYTES(POST "Content-Length:\r\n\r\n"), "400"},
    {BYTES(POST "Content-Length: 18446744073709551617\r\n\r\nx"), "400"},
    {BYTES(POST "Content-Length : 1\r\n\r\nx"), "400"},
    {BYTES(POST "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), "400"},
    {BYTES(POST "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"), "400"},
    {BYTES(POST "Transfer-Encoding: xchunked\r\n\r\n0\r\n\r\n"), "400"},
    {BYTES(POST "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), "400"},
    {BYTES(POST "Transfer-Encoding:\r\n chunked\r\n\r\n0\r\n\r\n"), "400"},
    {BYTES("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), "400"},
    {BYTES(POST "A: b\nC: d\r\n\r\n"), "400"},
    {BYTES(POST "A: b\rC: d\r\n\r\n"), "400"},
    {BYTES(POST "A: b\r\n\n"), "400"},
    {BYTES(POST "A: b\r\n\rx"), "400"},
    {BYTES(POST "A: \0b\r\n\r\n"), "400"},
    {BYTES(POST "A: b\0\r\n\r\n"), "400"},
    {BYTES("GET /a\tb HTTP/1.1\r\n\r\n"), "400"},
    {BYTES("GET /a\0b HTTP/1.1\r\n\r\n"), "400"},
    {BYTES("GET /\r\n\r\n"), "400"},
    {BYTES("GET / HTTP/2.0\r\n\r\n"), "400"},
    {BYTES(CHUNKED "1\r\nxyz0\r\n\r\n"), "400"},
    {BYTES(CHUNKED "1;a\nb\r\nx\r\n0\r\n\r\n"), "400"},
    {BYTES(CHUNKED "-1\r\nx\r\n0\r\n\r\n"), "400"},
    {BYTES(CHUNKED "10000000000000001\r\nx\r\n0\r\n\r\n"), "400"},
};

START_TEST(a_request_is_rebuilt_or_refused_however_it_is_split)
{
    for (size_t step = 1; step <= requests[_i].len; step++) {
        AUTO_FREE char *result = rebuild(requests[_i].bytes, requests[_i].len, step);
        ck_assert_str_eq(result, requests[_i].result);
    }
}
END_TEST

static bool is_too_large(int fields, int value_len)
{
    AUTO_BUF struct buf request = BUF(MIB);
    buf_add_text(&request, POST);
    for (int i = 0; i < fields; i++)
        buf_printf(&request, "A: %0*d\r\n", value_len, 0);
    buf_add_text(&request, "\r\n");
    AUTO_FREE char *result = rebuild(request.data, request.len, 4 * KIB);
    ck_assert(strcmp(result, "431") == 0 || strcmp(result, request.data) == 0);
    return result[0] == '4';
}

START_TEST(a_head_is_bounded_in_bytes_and_in_fields)
{
    int fits = (int)(HTTP_HEAD_MAX - strlen(POST "A: \r\n\r\n"));
    ck_assert(!is_too_large(1, fits));
    ck_assert(is_too_large(1, fits + 1));
    ck_assert(!is_too_large(HTTP_FIELDS_MAX, 1));
    ck_assert(is_too_large(HTTP_FIELDS_MAX + 1, 1));
}
END_TEST

START_TEST(no_field_that_is_set_can_break_its_line)
{
    CLEANUP(http_head_clear) struct http_head head = {0};
    ck_assert_int_eq(http_head_set(&head, "A", "b\r\nC: d"), -1);
    ck_assert_int_eq(http_head_set(&head, "A: b", "c"), -1);
    ck_assert_int_eq(http_head_set(&head, "A", "b\tc"), 0);
    ck_assert_uint_eq(head.count, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_request_is_rebuilt_or_refused_however_it_is_split, requests);
    tcase_add_test(tests, a_head_is_bounded_in_bytes_and_in_fields);
    tcase_add_test(tests, no_field_that_is_set_can_break_its_line);
}
