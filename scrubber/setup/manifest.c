#include "scrubber/setup/manifest.h"

#include "common/clock.h"
#include "common/digest.h"
#include "common/io.h"
#include "common/listen.h"
#include "common/text.h"
#include "scrubber/setup/question.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RETURN_PATH "/created"
#define CODE_MAX 128
#define FOREIGN                                                                                              \
    "That address is not from this run of `stint init github`: its state differs, or it has no code."

enum {
    WATCH_LISTENER = MANIFEST_VISITORS,
    WATCH_INPUT,
    WATCHES
};

/* All but plain characters become numbers: for a URL, or else for HTML. */
static void add_escaped(struct buf *out, const char *text, bool for_url)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (strchr(for_url ? TEXT_ALNUM "-._/:=," : TEXT_ALNUM "-._/:=,?{}\" ", *c))
            buf_add_char(out, (char)*c);
        else
            buf_printf(out, for_url ? "%%%02X" : "&#%u;", *c);
    }
}

int manifest_begin(struct manifest_flow *flow, const char *form_url, json_t *manifest, uint16_t port,
                   struct error *error)
{
    *flow = (struct manifest_flow){
        .page = BUF(64 * KIB), .returned = -1, .reads_input = true, .input = BUF(8 * KIB)};
    for (size_t i = 0; i < MANIFEST_VISITORS; i++)
        flow->visitors[i].fd = -1;
    struct sockaddr_in address = {0};
    flow->listener = listen_on(SOCK_STREAM, INADDR_LOOPBACK, port);
    if (flow->listener < 0 ||
        getsockname(flow->listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0)
        return fail(error, "cannot listen on the loopback: %s; choose another --port", strerror(errno));
    if (random_hex(flow->door, sizeof(flow->door)) < 0 || random_hex(flow->state, sizeof(flow->state)) < 0)
        return fail_errno(error, "cannot make a state");
    flow->port = ntohs(address.sin_port);

    json_object_set_new(manifest, "redirect_url",
                        json_sprintf("http://127.0.0.1:%u" RETURN_PATH, flow->port));
    AUTO_FREE char *text = json_dumps(manifest, JSON_COMPACT | JSON_ENSURE_ASCII);
    buf_add_text(&flow->page, "<!doctype html><title>stint</title><form method=post action='");
    add_escaped(&flow->page, form_url, false);
    buf_printf(&flow->page, "?state=%s'><input type=hidden name=manifest value='", flow->state);
    add_escaped(&flow->page, text, false);
    buf_add_text(&flow->page,
                 "'><button>Go on to GitHub</button></form><script>document.forms[0].submit()</script>");
    return 0;
}

char *manifest_local_url(const struct manifest_flow *flow)
{
    return xasprintf("http://127.0.0.1:%u/%s", flow->port, flow->door);
}

char *manifest_portable_url(const struct manifest_flow *flow)
{
    AUTO_BUF struct buf url = BUF(4 * flow->page.max);
    buf_add_text(&url, "data:text/html,");
    add_escaped(&url, buf_text(&flow->page), true);
    return xstrdup(buf_text(&url));
}

static void respond(int *fd, const char *status, const char *header, const char *body)
{
    AUTO_FREE char *reply =
        xasprintf("HTTP/1.1 %s\r\n%s\r\nContent-Length: %zu\r\nCache-Control: no-store\r\n"
                  "X-Frame-Options: DENY\r\nConnection: close\r\n\r\n%s",
                  status, header, strlen(body), body);
    (void)send(*fd, reply, strlen(reply), MSG_NOSIGNAL);
    close_fd(fd);
}

static void respond_in_words(int *fd, const char *status, const char *words)
{
    respond(fd, status, "Content-Type: text/plain; charset=utf-8", words);
}

/* By their hashes, so that the time taken says nothing of the secret. */
static bool is_secret(const char *given, const char *secret)
{
    return given && text_equal(digest_of_text(given).hex, digest_of_text(secret).hex);
}

static char *code_in(const struct manifest_flow *flow, const struct http_get *request)
{
    AUTO_FREE char *state = http_get_parameter(request, "state");
    AUTO_FREE char *code = http_get_parameter(request, "code");
    if (is_secret(state, flow->state) && code && text_made_of(code, TEXT_ALNUM "-_") &&
        strlen(code) <= CODE_MAX)
        return TAKE(code);
    say(FOREIGN " Still waiting.");
    return NULL;
}

static bool table_has_own(const char *path, const char *from, const char *to)
{
    AUTO_BUF struct buf table = BUF(64 * MIB);
    (void)read_file(AT_FDCWD, path, &table);
    for (char *lines = table.data; lines;) {
        char *line = strsep(&lines, "\n");
        const char *fields[8] = {0};
        char *rest = NULL;
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
            fields[i] = strtok_r(i == 0 ? line : NULL, " ", &rest);
        uint64_t uid = 0;
        /* State 01 is "established". */
        if (fields[7] && text_ends_with(fields[1], from) && text_ends_with(fields[2], to) &&
            text_equal(fields[3], "01") && text_to_number(fields[7], UINT32_MAX, &uid) == 0)
            return uid == geteuid() || uid == 0;
    }
    return false;
}

/*
 * The page's address is among the browser's arguments, which other users of the machine can read. With the
 * state, one of them could bring the code of an App of their own.
 */
static bool is_own_connection(const struct manifest_flow *flow, int fd)
{
    struct sockaddr_in peer = {0};
    if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) < 0)
        return false;
    AUTO_FREE char *from = xasprintf("%08X:%04X", peer.sin_addr.s_addr, ntohs(peer.sin_port));
    AUTO_FREE char *to = xasprintf("%08X:%04X", htonl(INADDR_LOOPBACK), flow->port);
    /* The kernel writes a table in pieces, and may skip a row if others go in between. */
    for (int try = 0; try < 3; try++)
        if (table_has_own("/proc/net/tcp", from, to) || table_has_own("/proc/net/tcp6", from, to))
            return true;
    return false;
}

static char *serve(struct manifest_flow *flow, struct visitor *visitor)
{
    const struct http_get *request = &visitor->request;
    char *code = NULL;
    errno = 0;
    if (http_get_read(visitor->fd, &visitor->request) < 0) {
        if (errno != EAGAIN)
            close_fd(&visitor->fd);
    } else if (!is_own_connection(flow, visitor->fd)) {
        respond_in_words(
            &visitor->fd, "403 Forbidden",
            "This browser is not known to be yours. Run `stint init github --no-browser`, and paste "
            "the addresses as it says.");
    } else if (request->path[0] == '/' && is_secret(request->path + 1, flow->door)) {
        respond(&visitor->fd, "200 OK", "Content-Type: text/html; charset=utf-8", buf_text(&flow->page));
    } else if (!text_equal(request->path, RETURN_PATH)) {
        respond_in_words(&visitor->fd, "404 Not Found", "Open the address that `stint init github` printed.");
    } else if ((code = code_in(flow, request))) {
        flow->returned = take_fd(&visitor->fd);
    } else {
        respond_in_words(&visitor->fd, "403 Forbidden", FOREIGN);
    }
    return code;
}

/* Browsers open connections that they never use, so the oldest makes way. */
static void admit(struct manifest_flow *flow)
{
    struct visitor *visitor = flow->visitors;
    while (visitor < flow->visitors + MANIFEST_VISITORS && visitor->fd >= 0)
        visitor++;
    if (visitor == flow->visitors + MANIFEST_VISITORS)
        visitor = &flow->visitors[flow->arrivals++ % MANIFEST_VISITORS];
    close_fd(&visitor->fd);
    buf_clear(&visitor->request.head);
    *visitor = (struct visitor){.fd = accept4(flow->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC),
                                .request.head = BUF(HTTP_GET_HEAD_MAX)};
}

static char *read_pasted(struct manifest_flow *flow)
{
    flow->reads_input = read_some(STDIN_FILENO, &flow->input) > 0;
    for (;;) {
        AUTO_FREE char *line = question_take_line(&flow->input);
        if (!line)
            return NULL;
        const char *query = strchr(line, '?');
        char *code = line[0] ? code_in(flow, &(struct http_get){.query = query ? query + 1 : ""}) : NULL;
        if (code)
            return code;
    }
}

char *manifest_await_code(struct manifest_flow *flow, int64_t seconds, struct error *error)
{
    int64_t deadline = clock_elapsed_ms() + seconds * MS_PER_S;
    char *code = NULL;
    for (int64_t left = 0; !code && (left = deadline - clock_elapsed_ms()) > 0;) {
        struct pollfd watches[WATCHES] = {
            [WATCH_LISTENER] = {flow->listener, POLLIN, 0},
            [WATCH_INPUT] = {flow->reads_input ? STDIN_FILENO : -1, POLLIN, 0},
        };
        for (size_t i = 0; i < MANIFEST_VISITORS; i++)
            watches[i] = (struct pollfd){flow->visitors[i].fd, POLLIN, 0};
        (void)poll(watches, WATCHES, (int)(left < INT32_MAX ? left : INT32_MAX));
        for (size_t i = 0; !code && i < MANIFEST_VISITORS; i++)
            code = watches[i].revents ? serve(flow, &flow->visitors[i]) : NULL;
        if (!code && watches[WATCH_INPUT].revents)
            code = read_pasted(flow);
        if (watches[WATCH_LISTENER].revents)
            admit(flow);
    }
    if (!code)
        error_set(
            error,
            "no answer came from GitHub within %s; run this again, or if the App was created, generate a "
            "key on its page and import it with --app-id and --key",
            duration_format(seconds).text);
    return code;
}

void manifest_end(struct manifest_flow *flow, const char *next_url)
{
    AUTO_FREE char *location = next_url ? xasprintf("Location: %s", next_url) : NULL;
    if (flow->returned >= 0 && location)
        respond(&flow->returned, "303 See Other", location, "");
    else if (flow->returned >= 0)
        respond_in_words(&flow->returned, "502 Bad Gateway", "That did not work. The terminal says why.");
    for (size_t i = 0; i < MANIFEST_VISITORS; i++) {
        close_fd(&flow->visitors[i].fd);
        buf_clear(&flow->visitors[i].request.head);
    }
    close_fd(&flow->listener);
    buf_clear(&flow->page);
    buf_clear(&flow->input);
}
