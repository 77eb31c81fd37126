/* What the broker and the helpers read, and DNS. */
#include "broker/gateway/dns.h"
#include "broker/link.h"
#include "common/http_get.h"
#include "common/io.h"
#include "common/wire.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#define WIRE_FIELDS                                                                                          \
    {                                                                                                        \
        {.key = "op"}, {.key = "protocol"}, {.key = "host"}, {.key = "path"},                                \
        {                                                                                                    \
            .key = "payload"                                                                                 \
        }                                                                                                    \
    }

/* Git's credential protocol, which is also the sandbox's to the broker. */
bool fuzz_credential(const struct piece *in, UNUSED size_t count)
{
    struct wire_field fields[] = WIRE_FIELDS;
    struct wire_field again[] = WIRE_FIELDS;
    struct error error;
    AUTO_BUF struct buf message = piece_planted(in, "dummy-password");
    (void)wire_complete(&message);
    if (wire_parse(&message, fields, ARRAY_SIZE(fields), &error) < 0) {
        REQUIRE(!strstr(error.text, "dummy-password"));
        return false;
    }
    AUTO_BUF struct buf payload = BUF(WIRE_BYTES_MAX);
    (void)wire_bytes(fields[4].value, &payload);

    AUTO_BUF struct buf written = BUF(WIRE_MESSAGE_MAX);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        wire_add(&written, fields[i].key, fields[i].value);
    REQUIRE(wire_finish(&written) == 0 && wire_parse(&written, again, ARRAY_SIZE(again), &error) == 0);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        REQUIRE(fields[i].value ? text_equal(fields[i].value, again[i].value) : !again[i].value);
    return true;
}

static void on_message(void *accepted, json_t *message)
{
    if (!message)
        return;
    AUTO_BUF struct buf line = BUF(MIB);
    REQUIRE(json_add_line(&line, message) == 0 && !text_has_control(line.data, strcspn(line.data, "\n\177")));
    json_auto_t *again = json_parse_object(line.data, line.len);
    REQUIRE(json_equal(message, again));
    *(bool *)accepted = true;
}

/* The lines between gateway and broker, through a pipe. */
bool fuzz_channel(const struct piece *in, UNUSED size_t count)
{
    int ends[2];
    REQUIRE(pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 && write(ends[1], in->bytes, in->len) >= 0);
    close_fd(&ends[1]);
    bool accepted = false;
    struct event_config *config = event_config_new();
    event_config_avoid_method(config, "epoll");
    struct event_base *base = event_base_new_with_config(config);
    struct link *link = link_new(base, ends[0], on_message, &accepted);
    REQUIRE(link && event_base_dispatch(base) >= 0);
    link_free(link);
    event_base_free(base);
    event_config_free(config);
    return accepted;
}

/* The requests of clouds' SDKs, and of a browser during setup. */
bool fuzz_loopback(const struct piece *in, UNUSED size_t count)
{
    AUTO_CLOSE int fd = memory_file("request", in->bytes, in->len);
    struct http_get request = {.head = BUF(HTTP_GET_HEAD_MAX)};
    bool accepted = http_get_read(fd, &request) == 0;
    if (accepted) {
        AUTO_FREE char *header = http_get_header(&request, "Authorization");
        REQUIRE(!header || !strpbrk(header, "\r\n"));
        free(http_get_parameter(&request, "resource"));
    }
    buf_clear(&request.head);
    return accepted;
}

bool fuzz_dns(const struct piece *in, UNUSED size_t count)
{
    struct dns_query query;
    if (in->len > DNS_PACKET_MAX || dns_parse((const uint8_t *)in->bytes, in->len, &query) < 0)
        return false;
    REQUIRE(query.echoed <= in->len);
    REQUIRE(query.fault != DNS_NO_ERROR || !text_has_control(query.name, strlen(query.name)));
    uint8_t packet[DNS_PACKET_MAX];
    memcpy(packet, in->bytes, in->len);
    bool answered = query.fault == DNS_NO_ERROR && query.wants_ipv4;
    size_t len = dns_answer(packet, &query, query.fault, answered ? &(struct in_addr){1} : NULL);
    /* An answer to an answer could loop. */
    REQUIRE(len <= sizeof(packet) && dns_parse(packet, len, &(struct dns_query){0}) < 0);
    return query.fault == DNS_NO_ERROR;
}
