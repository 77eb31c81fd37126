/*
 * AWS's container endpoint, Google's metadata server and Azure's identity endpoint. This runs inside the
 * sandbox, with no more rights than its clients, so that no trusted process reads their HTTP. The headers
 * that it demands stop only a server in the sandbox from being tricked into fetching a credential for a
 * visitor.
 */
#include "common/http_get.h"
#include "common/init.h"
#include "common/io.h"
#include "common/text.h"
#include "helper/client.h"
#include "helper/credential.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONNECTIONS_MAX 32 /* Further ones wait in the socket's backlog. */
#define REQUEST_TIMEOUT_S 10
#define METADATA_ROOT "/computeMetadata/v1/"
#define ACCOUNTS "instance/service-accounts/"

#define OK "200 OK"
#define FORBIDDEN "403 Forbidden"
#define NOT_FOUND "404 Not Found"

struct response {
    const char *status;
    bool is_json;
    struct buf body;
};

static void answer_text(struct response *response, const char *status, const char *text)
{
    response->status = status;
    buf_add_text(&response->body, text);
}

/* In JSON, since Azure's clients show nothing else. The reason has no control characters. */
static void refuse(struct response *response, const char *reason)
{
    response->is_json = true;
    answer_text(response, FORBIDDEN, "{\"statusCode\":403,\"message\":\"stint: ");
    for (const char *c = reason; *c; c++)
        buf_printf(&response->body, strchr("\"\\", *c) ? "\\%c" : "%c", *c);
    buf_add_text(&response->body, "\"}");
}

static void relay(struct response *response, const struct question *question)
{
    struct error error;
    response->status = OK;
    response->is_json = true;
    if (ask_for_body(question, &response->body, &error) < 0)
        refuse(response, error.text);
}

static bool has_header(const struct http_get *request, const char *name, const char *expected)
{
    AUTO_FREE char *value = http_get_header(request, name);
    if (!value || !expected || strlen(value) != strlen(expected))
        return false;
    int difference = 0;
    for (size_t i = 0; expected[i]; i++)
        difference |= value[i] ^ expected[i];
    return difference == 0;
}

static void answer_aws(const struct http_get *request, struct response *response)
{
    if (has_header(request, "Authorization", getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN")))
        relay(response, &(struct question){.operation = "aws.container"});
    else
        refuse(response, "send AWS_CONTAINER_AUTHORIZATION_TOKEN as the header Authorization");
}

static void answer_azure(const struct http_get *request, struct response *response)
{
    AUTO_FREE char *resource = http_get_parameter(request, "resource");
    AUTO_FREE char *client_id = http_get_parameter(request, "client_id");
    AUTO_FREE char *object_id = http_get_parameter(request, "object_id");
    AUTO_FREE char *resource_id = http_get_parameter(request, "mi_res_id");
    if (!has_header(request, "X-IDENTITY-HEADER", getenv("IDENTITY_HEADER")))
        refuse(response, "send IDENTITY_HEADER as the header X-IDENTITY-HEADER");
    else if (object_id || resource_id)
        refuse(response, "name the identity by client_id, or not at all");
    else
        relay(response, &(struct question){"azure.token", .target = resource, .client_id = client_id});
}

static void answer_account(const char *path, const char *email, const char *whole, struct response *response)
{
    const char *account = text_after(path, text_after(path, "default/") ? "default" : email);
    if (!path[0]) {
        response->status = OK;
        buf_printf(&response->body, "default/\n%s/\n", email);
    } else if (text_equal(account, "/token")) {
        relay(response, &(struct question){.operation = "gcp.token"});
    } else if (text_equal(account, "/email")) {
        answer_text(response, OK, email);
    } else if (text_equal(account, "/")) {
        answer_text(response, OK, whole);
        response->is_json = true;
    }
}

static void answer_metadata(const char *path, struct response *response)
{
    struct wire_field facts[] = {
        {.key = "email"}, {.key = "body"}, {.key = "project"}, {.key = "project_number"}};
    AUTO_BUF struct buf request = BUF(WIRE_MESSAGE_MAX);
    AUTO_BUF struct buf reply = BUF(WIRE_MESSAGE_MAX);
    struct error error = {"the broker's answer is not whole"};
    client_begin(&request, "gcp.account");
    if (client_ask(NULL, &request, &reply, facts, ARRAY_SIZE(facts), &error) < 0 || !facts[0].value ||
        !facts[1].value || !facts[2].value || !facts[3].value)
        refuse(response, error.text);
    else if (text_after(path, ACCOUNTS))
        answer_account(text_after(path, ACCOUNTS), facts[0].value, facts[1].value, response);
    else if (text_equal(path, "project/project-id"))
        answer_text(response, OK, facts[2].value);
    else if (text_equal(path, "project/numeric-project-id"))
        answer_text(response, OK, facts[3].value);
    else if (text_equal(path, "universe/universe-domain"))
        answer_text(response, OK, "googleapis.com");
}

static void answer_google(const struct http_get *request, struct response *response)
{
    const char *path = text_after(request->path, METADATA_ROOT);
    AUTO_FREE char *forwarded = http_get_header(request, "X-Forwarded-For");
    /* Clients ask for these to see whether there is a server at all. */
    if (text_in(request->path, (const char *const[]){"/", METADATA_ROOT "instance", NULL}))
        answer_text(response, OK, "");
    else if (path && (forwarded || !has_header(request, "Metadata-Flavor", "Google")))
        refuse(response, "send the header Metadata-Flavor: Google, and not through a proxy");
    else if (path)
        answer_metadata(path, response);
}

static void serve_connection(int fd)
{
    struct http_get request = {.head = BUF(HTTP_GET_HEAD_MAX)};
    struct response response = {.status = NOT_FOUND, .body = BUF(WIRE_MESSAGE_MAX)};
    alarm(REQUEST_TIMEOUT_S);
    int r = http_get_read(fd, &request);
    alarm(0);
    if (r < 0)
        answer_text(&response, "400 Bad Request", "stint: send a GET with a head of up to 16 KiB\n");
    else if (text_equal(request.path, INIT_PATH_AWS))
        answer_aws(&request, &response);
    else if (text_equal(request.path, INIT_PATH_AZURE))
        answer_azure(&request, &response);
    else
        answer_google(&request, &response);

    AUTO_BUF struct buf whole = BUF(2 * WIRE_MESSAGE_MAX);
    buf_printf(&whole,
               "HTTP/1.1 %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\nMetadata-Flavor: Google\r\n"
               "Cache-Control: no-store\r\nConnection: close\r\n\r\n%s",
               response.status, response.is_json ? "application/json" : "text/plain", response.body.len,
               buf_text(&response.body));
    (void)write_all(fd, whole.data, whole.len);
    buf_clear(&response.body);
    buf_clear(&request.head);
}

int serve_endpoints(void)
{
    for (int running = 0;;) {
        while (waitpid(-1, NULL, running < CONNECTIONS_MAX ? WNOHANG : 0) > 0)
            running--;
        struct pollfd listener = {.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&listener, 1, -1) < 0 || listener.revents != POLLIN)
            return EXIT_FAILURE;
        AUTO_CLOSE int fd = accept4(STDIN_FILENO, NULL, NULL, SOCK_CLOEXEC);
        pid_t child = fd < 0 ? -1 : fork();
        if (child == 0) {
            serve_connection(fd);
            _exit(EXIT_SUCCESS);
        }
        running += child > 0;
    }
}
