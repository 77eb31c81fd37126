/* A rule that is added to a live run, with the test as the broker and as the sandbox's init. */
#include "broker/gateway/allow.h"
#include "broker/gateway/channel.h"
#include "broker/gateway/listener.h"
#include "broker/gateway/opener.h"
#include "common/io.h"
#include "common/network.h"
#include "tests/unit/gateway/rules.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUEST(pattern) "{\"op\": \"allow\", \"id\": 7, \"pattern\": \"" pattern "\", \"rule\": \"added\"}\n"
#define DONE "{\"id\":7}\n"

static struct gateway gateway;
static int broker;
static int init;

static void on_request(void *context, const json_t *request)
{
    allow_serve(context, request);
}

static int connect_pair(int type, int *own)
{
    int pair[2];
    ck_assert_int_eq(socketpair(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair), 0);
    *own = pair[0];
    return pair[1];
}

static void set_up(void)
{
    gateway.events = event_base_new();
    gateway.network = json_object();
    gateway.direct_ports = json_array();
    gateway.channel = channel_new(gateway.events, connect_pair(SOCK_STREAM, &broker), on_request, &gateway);
    gateway.opener = opener_new(gateway.events, connect_pair(SOCK_SEQPACKET, &init));
}

/* What the gateway has replied by the time that it can do no more. */
static const char *replies(void)
{
    static char text[KIB];
    ck_assert_int_ge(event_base_loop(gateway.events, EVLOOP_NONBLOCK), 0);
    ssize_t len = read(broker, text, sizeof(text) - 1);
    text[len > 0 ? len : 0] = '\0';
    return text;
}

static const char *ask(const char *request)
{
    ck_assert_int_eq(write_all(broker, request, strlen(request)), 0);
    return replies();
}

static void open_as_init(uint16_t port, int failure, int fd)
{
    struct open_request request;
    ck_assert_int_eq(read(init, &request, sizeof(request)), sizeof(request));
    ck_assert(request.kind == OPEN_LISTENER && request.port == port);
    ck_assert_int_eq(send_with_fds(init, &failure, sizeof(failure), &fd, fd >= 0), 0);
}

static bool is_allowed(const char *target)
{
    struct endpoint endpoint = endpoint_of(target);
    return network_allowed_by(gateway.network, &endpoint) != NULL;
}

START_TEST(a_rule_is_in_force_when_it_is_confirmed)
{
    ck_assert(!is_allowed("a.example:443"));
    ck_assert_str_eq(ask(REQUEST("a.example")), DONE);
    ck_assert(is_allowed("a.example:443"));
    ck_assert_ptr_nonnull(strstr(ask(REQUEST("*")), "error"));
}
END_TEST

START_TEST(a_new_port_gets_one_listener)
{
    struct sockaddr_in any_port = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM, 0);
    ck_assert(bind(fd, (struct sockaddr *)&any_port, sizeof(any_port)) == 0 && listen(fd, 1) == 0);

    ck_assert_str_eq(ask(REQUEST("a.example:5432")), "");
    open_as_init(5432, 0, fd);
    ck_assert_str_eq(replies(), DONE);
    ck_assert(listener_is_direct(&gateway, 5432));
    ck_assert_str_eq(ask(REQUEST("b.example:5432")), DONE);
    ck_assert_str_eq(ask(REQUEST("192.0.2.1:8080")), DONE);
}
END_TEST

START_TEST(a_port_that_is_taken_inside_still_gets_its_rule)
{
    ck_assert_str_eq(ask(REQUEST("a.example:5432")), "");
    open_as_init(5432, EADDRINUSE, -1);
    ck_assert_str_eq(replies(), DONE);
    ck_assert(is_allowed("a.example:5432") && !listener_is_direct(&gateway, 5432));
}
END_TEST

START_TEST(init_cannot_hand_the_gateway_a_unix_socket)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_str_eq(ask(REQUEST("a.example:5432")), "");
    open_as_init(5432, 0, fd);
    ck_assert_str_eq(replies(), DONE);
    ck_assert(!listener_is_direct(&gateway, 5432));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_test(tests, a_rule_is_in_force_when_it_is_confirmed);
    tcase_add_test(tests, a_new_port_gets_one_listener);
    tcase_add_test(tests, a_port_that_is_taken_inside_still_gets_its_rule);
    tcase_add_test(tests, init_cannot_hand_the_gateway_a_unix_socket);
}
