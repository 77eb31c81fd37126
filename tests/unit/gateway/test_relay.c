/* The relay between two socket pairs, with the test as its judge, its client and its server. */
#include "broker/gateway/relay.h"
#include "common/io.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define NEVER_MS (3600 * 1000)

static struct gateway gateway;
static struct relay *relay;
static struct http_head *question;
static int client = -1;
static int server = -1;

static void ask(UNUSED void *context, struct relay *asking, struct http_head *request)
{
    relay = asking;
    question = request;
}

static bool review(UNUSED void *context, UNUSED struct relay *asking, struct http_head *reply)
{
    http_head_remove(reply, "Secret");
    return true;
}

static void end(UNUSED void *context)
{
    relay = NULL;
}

/* Returns the gateway's end. */
static int connect_pair(int *own)
{
    int pair[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair), 0);
    *own = pair[0];
    return pair[1];
}

static void set_up(void)
{
    static const struct relay_judge judge = {.ask = ask, .review = review, .end = end};
    ck_assert(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    gateway.events = event_base_new();
    gateway.patience = (struct patience){NEVER_MS, NEVER_MS, NEVER_MS, NEVER_MS, NEVER_MS};
    relay_start(client_new(&gateway, connect_pair(&client)), &judge, NULL);
}

/* Runs until nothing more can happen without the test. */
static void settle(void)
{
    ck_assert_int_ge(event_base_loop(gateway.events, EVLOOP_NONBLOCK), 0);
}

/* Whatever state a test leaves, hanging up must release all of it. */
static void tear_down(void)
{
    close_fd(&client);
    close_fd(&server);
    while (gateway.clients > 0)
        event_base_loop(gateway.events, EVLOOP_ONCE);
    settle();
    ck_assert_ptr_null(relay);
    event_base_free(gateway.events);
}

static void say_on(int fd, const char *text)
{
    ck_assert_int_eq(write_all(fd, text, strlen(text)), 0);
    settle();
}

static const char *heard_on(int fd)
{
    static char text[4 * KIB];
    settle();
    ssize_t len = read(fd, text, sizeof(text) - 1);
    text[len > 0 ? len : 0] = '\0';
    return text;
}

static void forward(void)
{
    ck_assert_ptr_nonnull(TAKE(question));
    relay_forward(relay, conn_new(gateway.events, connect_pair(&server)));
    settle();
}

static void assert_ends_with_status(const char *status)
{
    while (relay || recv(client, &(char){0}, 1, MSG_PEEK) < 0)
        event_base_loop(gateway.events, EVLOOP_ONCE);
    ck_assert_ptr_nonnull(strstr(heard_on(client), status));
    ck_assert_int_eq(read(client, &(char){0}, 1), 0);
}

START_TEST(a_judge_reads_the_start_of_a_body_changes_heads_and_answers_later)
{
    say_on(client, "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nToken: stand-in\r\nContent-Length: 8\r\n\r\n");
    ck_assert_ptr_nonnull(TAKE(question));
    relay_want_body(relay, 4);
    ck_assert_str_eq(heard_on(client), "HTTP/1.1 100 Continue\r\n\r\n");
    say_on(client, "abc");
    ck_assert_ptr_null(question);
    say_on(client, "de");

    bool complete = true;
    ck_assert_mem_eq(evbuffer_pullup(relay_body(relay, &complete), 4), "abcd", 4);
    ck_assert(!complete);
    ck_assert_int_eq(http_head_set(question, "Token", "real"), 0);
    say_on(client, "fgh");
    forward();
    ck_assert_str_eq(heard_on(server), "PUT / HTTP/1.1\r\nToken: real\r\nContent-Length: 8\r\n\r\nabcdefgh");

    say_on(server, "HTTP/1.1 204 Done\r\nSecret: real\r\n\r\n");
    ck_assert_str_eq(heard_on(client), "HTTP/1.1 204 Done\r\n\r\n");
}
END_TEST

START_TEST(a_pipelined_request_waits_for_its_own_judgement)
{
    say_on(client, "GET /1 HTTP/1.1\r\n\r\nGET /2 HTTP/1.1\r\n\r\n");
    forward();
    ck_assert_str_eq(heard_on(server), "GET /1 HTTP/1.1\r\n\r\n");
    say_on(server, "HTTP/1.1 204 Done\r\n\r\n");
    ck_assert_str_eq(question->target, "/2");
    ck_assert(relay_has_server(relay));

    relay_refuse(relay, &(struct refusal){.status = HTTP_STATUS_FORBIDDEN});
    assert_ends_with_status("204 Done\r\n\r\nHTTP/1.1 403 ");
    ck_assert_str_eq(heard_on(server), "");
}
END_TEST

START_TEST(what_a_server_says_out_of_turn_costs_its_connection)
{
    say_on(client, "GET / HTTP/1.1\r\n\r\n");
    forward();
    say_on(server, "HTTP/1.1 204 Done\r\n\r\nHTTP/1.1 204 Stray\r\n\r\n");
    ck_assert_str_eq(heard_on(client), "HTTP/1.1 204 Done\r\n\r\n");
    ck_assert(!relay_has_server(relay));
}
END_TEST

START_TEST(an_upgrade_that_nobody_asked_for_opens_no_tunnel)
{
    say_on(client, "GET / HTTP/1.1\r\n\r\n");
    forward();
    say_on(server, "HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n");
    assert_ends_with_status("HTTP/1.1 502 ");
}
END_TEST

/* Writes until the relay takes no more, or up to a size that it must never hold. */
static size_t flood(int fd)
{
    static const char block[16 * KIB];
    size_t total = 0;
    for (ssize_t len = 0; len >= 0 && total < 64 * MIB; len = write(fd, block, sizeof(block))) {
        total += (size_t)len;
        settle();
    }
    return total;
}

START_TEST(a_peer_that_does_not_read_holds_the_other_back)
{
    say_on(client, "PUT / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n");
    forward();
    say_on(server, "HTTP/1.1 200 OK\r\nContent-Length: 999999999\r\n\r\n");
    ck_assert_uint_lt(flood(client), 16 * MIB);
    ck_assert_uint_lt(flood(server), 16 * MIB);
}
END_TEST

START_TEST(a_stalled_head_costs_its_connection)
{
    gateway.patience.head = 1;
    say_on(client, "GET / HT");
    assert_ends_with_status("HTTP/1.1 408 ");
}
END_TEST

START_TEST(a_stalled_body_costs_its_connection)
{
    say_on(client, "PUT / HTTP/1.1\r\nContent-Length: 2\r\n\r\nx");
    gateway.patience.idle = 1;
    forward();
    assert_ends_with_status("HTTP/1.1 408 ");
}
END_TEST

START_TEST(a_silent_server_costs_its_connection)
{
    say_on(client, "GET / HTTP/1.1\r\n\r\n");
    gateway.patience.quiet = 1;
    forward();
    while (relay)
        event_base_loop(gateway.events, EVLOOP_ONCE);
    ck_assert_str_eq(heard_on(server), "GET / HTTP/1.1\r\n\r\n");
    ck_assert_int_eq(read(server, &(char){0}, 1), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_judge_reads_the_start_of_a_body_changes_heads_and_answers_later);
    tcase_add_test(tests, a_pipelined_request_waits_for_its_own_judgement);
    tcase_add_test(tests, what_a_server_says_out_of_turn_costs_its_connection);
    tcase_add_test(tests, an_upgrade_that_nobody_asked_for_opens_no_tunnel);
    tcase_add_test(tests, a_peer_that_does_not_read_holds_the_other_back);
    tcase_add_test(tests, a_stalled_head_costs_its_connection);
    tcase_add_test(tests, a_stalled_body_costs_its_connection);
    tcase_add_test(tests, a_silent_server_costs_its_connection);
}
