/* The functions of relay.h, channel.h and errand.h below take the place of the gateway's, so nothing is
 * dialled. */
#include "tests/fuzz/stage.h"

#include "broker/gateway/channel.h"
#include "broker/gateway/exchange.h"
#include "broker/gateway/http_read.h"
#include "broker/gateway/record.h"

struct relay {
    const struct relay_judge *judge;
    void *context;
    struct scene *scene;
    struct evbuffer *body;
    struct mask mask;
    bool wants_body, asks_again;
    unsigned endings;
};

struct channel {
    bool yes;
    json_t *request; /* The one that waits for its reply. */
    channel_message_fn *on_reply;
    void *context;
};

static struct relay the_relay;
static struct channel the_channel;

void relay_start(UNUSED struct client *client, const struct relay_judge *judge, void *context)
{
    the_relay.judge = judge;
    the_relay.context = context;
}

void relay_want_body(struct relay *relay, UNUSED size_t len)
{
    relay->wants_body = true;
}

struct evbuffer *relay_body(const struct relay *relay, bool *complete)
{
    *complete = true;
    return relay->body;
}

bool relay_asks_again(const struct relay *relay)
{
    return relay->asks_again;
}

struct mask *relay_mask(struct relay *relay)
{
    return &relay->mask;
}

bool relay_has_server(UNUSED const struct relay *relay)
{
    return true;
}

void relay_hold(UNUSED struct relay *relay)
{
}

void relay_preface(UNUSED struct relay *relay, UNUSED const char *type, UNUSED const struct buf *bytes)
{
}

void relay_forward(struct relay *relay, UNUSED struct bufferevent *server)
{
    relay->scene->sent = true;
    relay->endings++;
}

void relay_answer(struct relay *relay, UNUSED enum http_status status, UNUSED const char *type,
                  const struct buf *body)
{
    REQUIRE(!holds(body, "\033"));
    relay->endings++;
}

void relay_refuse(struct relay *relay, UNUSED const struct refusal *refusal)
{
    relay->endings++;
}

/* Only a push sends errands, and it goes no further here. */
struct errand *errand_start(UNUSED struct gateway *gateway, UNUSED const struct endpoint *target,
                            struct http_head *request, UNUSED const struct buf *body, UNUSED errand_fn *done,
                            UNUSED void *context)
{
    http_head_clear(request);
    the_relay.endings++;
    return NULL;
}

void errand_cancel(UNUSED struct errand **errand)
{
}

/* The broker ends a gateway whose line it cannot read. */
static void require_readable(const json_t *message)
{
    AUTO_BUF struct buf line = BUF(MIB);
    REQUIRE(message && json_add_line(&line, message) == 0);
    json_auto_t *again = json_parse_object(line.data, line.len);
    REQUIRE(again);
}

void channel_send(UNUSED struct channel *channel, json_t *message)
{
    require_readable(message);
    json_decref(message);
}

void channel_ask(struct channel *channel, json_t *request, channel_message_fn *on_reply, void *context)
{
    require_readable(request);
    REQUIRE(!channel->request);
    *channel = (struct channel){channel->yes, request, on_reply, context};
}

void channel_forget(UNUSED struct channel *channel, UNUSED const void *context)
{
}

static json_t *brokers_reply(const json_t *request, struct scene *scene)
{
    const char *op = json_text_at(request, "op");
    if (text_equal(op, "borrow")) {
        bool writes = json_flag_at(request, "write");
        *(writes ? &scene->writes : &scene->reads) = true;
        return json_pack("{ss ss}", "secret", writes ? STAGE_WRITE_TOKEN : STAGE_READ_TOKEN, "username", "x");
    }
    if (text_equal(op, "ask")) {
        scene->approved = the_channel.yes;
        return json_pack("{ss ss*}", "approval", "1", "error", the_channel.yes ? NULL : "the user said no");
    }
    scene->recorded |= text_equal(op, "record_writes");
    return json_object();
}

void stage_open(struct gateway *gateway, json_t *site, json_t *loan, bool yes)
{
    /* A gateway never frees these. */
    static struct records *records;
    records = records ? records : records_new(&the_channel);
    the_channel.yes = yes;
    *gateway = (struct gateway){.network = json_pack("{s{so}}", "sites", STAGE_HOST ":443", site),
                                .channel = &the_channel,
                                .records = records,
                                .loans = json_pack("[o]", loan),
                                .nodes = json_object(),
                                .transfers = json_object()};
}

void stage_close(struct gateway *gateway)
{
    REQUIRE(gateway->held == 0);
    json_decref(gateway->network);
    json_decref(gateway->loans);
    json_decref(gateway->nodes);
    json_decref(gateway->transfers);
}

/* By the gateway's own reader, so that the judges get only what could reach them. */
static int read_head(const struct piece *in, struct http_head *head)
{
    CLEANUP(http_reader_clear) struct http_reader reader = {0};
    struct evbuffer *input = evbuffer_new();
    struct refusal refusal;
    evbuffer_add_printf(input, "%.*s HTTP/1.1\r\nContent-Length: %zu\r\n\r\n", (int)strcspn(in->text, "\r\n"),
                        in->text, in[1].len);
    http_expect_request(&reader);
    bool read = http_read_head(&reader, input, &refusal) == 0 && reader.stage != HTTP_IN_HEAD;
    evbuffer_free(input);
    if (!read)
        return -1;
    *head = reader.head;
    reader.head = (struct http_head){0};
    return 0;
}

static void await_the_end(struct relay *relay)
{
    while (relay->wants_body || the_channel.request) {
        if (relay->wants_body) {
            relay->wants_body = false;
            relay->asks_again = true;
            relay->judge->ask(relay->context, relay, &relay->scene->request);
            continue;
        }
        json_auto_t *request = TAKE(the_channel.request);
        json_auto_t *reply = brokers_reply(request, relay->scene);
        the_channel.on_reply(the_channel.context, reply);
    }
    REQUIRE(relay->endings == 1);
}

static void pass_reply(struct relay *relay, const struct piece *body)
{
    struct http_head head = {.status = HTTP_STATUS_OK};
    struct evbuffer *from = evbuffer_new();
    struct evbuffer *to = evbuffer_new();
    evbuffer_add(from, body->bytes, body->len);
    if (relay->judge->review(relay->context, relay, &head))
        (void)relay->judge->filter(relay->context, to, from, true);
    evbuffer_free(from);
    evbuffer_free(to);
    http_head_clear(&head);
}

void stage_play(struct gateway *gateway, const struct piece *in, struct scene *scene)
{
    *scene = (struct scene){.body = BUF(MIB)};
    if (read_head(in, &scene->request) < 0)
        return;
    struct relay *relay = &the_relay;
    *relay = (struct relay){.scene = scene, .body = evbuffer_new()};
    evbuffer_add(relay->body, in[1].bytes, in[1].len);
    exchange_serve(&(struct client){.gateway = gateway},
                   &(struct route){.target = {.host = STAGE_HOST, .port = PORT_HTTPS}});
    relay->judge->ask(relay->context, relay, &scene->request);
    await_the_end(relay);

    size_t len = evbuffer_get_length(relay->body);
    if (len > 0)
        buf_add(&scene->body, evbuffer_pullup(relay->body, -1), len);
    if (scene->sent)
        pass_reply(relay, in + 2);
    relay->judge->end(relay->context);
    evbuffer_free(relay->body);
    mask_clear(&relay->mask);
}

void scene_clear(struct scene *scene)
{
    http_head_clear(&scene->request);
    buf_clear(&scene->body);
}
