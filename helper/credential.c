/* stint-credential, also known as docker-credential-stint: the hooks through which cloud clients borrow. */
#include "helper/credential.h"

#include "common/init.h"
#include "common/io.h"
#include "common/text.h"
#include "helper/client.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USAGE                                                                                                \
    "usage: stint-credential aws [PROVIDER] | oidc [PROVIDER] | kubectl PROVIDER CLUSTER\n"                  \
    "       docker-credential-stint get|store|erase|list\n"

int ask_for_body(const struct question *question, struct buf *body, struct error *error)
{
    struct wire_field field = {.key = "body"};
    AUTO_BUF struct buf request = BUF(WIRE_MESSAGE_MAX);
    AUTO_BUF struct buf reply = BUF(WIRE_MESSAGE_MAX);
    client_begin(&request, question->operation);
    wire_add(&request, "provider", question->provider);
    wire_add(&request, "target", question->target);
    wire_add(&request, "client_id", question->client_id);
    if (request.full)
        return fail(error, "a name in the request is too long, or holds a control character");
    if (client_ask(NULL, &request, &reply, &field, 1, error) < 0)
        return -1;
    return field.value && buf_add_text(body, field.value) == 0
               ? 0
               : fail(error, "the broker's answer holds no credential");
}

int ask_for_identity(const char *provider, struct buf *token, uint64_t *due_ms, struct error *error)
{
    AUTO_BUF struct buf body = BUF(WIRE_MESSAGE_MAX);
    if (ask_for_body(&(struct question){"oidc.get", .provider = provider}, &body, error) < 0)
        return -1;
    char *rest = body.data;
    const char *number = strsep(&rest, " ");
    if (!rest || text_to_number(number, INT32_MAX, due_ms) < 0 || buf_add_text(token, rest) < 0)
        return fail(error, "the broker's answer holds no credential");
    return 0;
}

static int print_line(const char *text)
{
    return write_all(STDOUT_FILENO, text, strlen(text)) < 0 || write_all(STDOUT_FILENO, "\n", 1) < 0
               ? EXIT_FAILURE
               : EXIT_SUCCESS;
}

static int finish(int result, const struct buf *output, const struct error *error)
{
    if (result == 0)
        return print_line(buf_text(output));
    say("%s", error->text);
    return EXIT_FAILURE;
}

static int usage(void)
{
    (void)write_all(STDERR_FILENO, USAGE, strlen(USAGE));
    return EXIT_USAGE;
}

/* Docker reads errors from stdout. */
static int docker(const char *operation)
{
    if (text_equal(operation, "list"))
        return print_line("{}");
    if (!text_in(operation, (const char *const[]){"get", "store", "erase", NULL}))
        return usage();
    AUTO_BUF struct buf input = BUF(WIRE_MESSAGE_MAX);
    AUTO_BUF struct buf login = BUF(WIRE_MESSAGE_MAX);
    struct error error = {"cannot read the registry's name"};
    int r = read_all(STDIN_FILENO, &input);
    if (!text_equal(operation, "get"))
        return EXIT_SUCCESS;

    const char *url = text_after(buf_text(&input), "https://");
    AUTO_FREE char *host = xstrdup(url ? url : buf_text(&input));
    host[strcspn(host, "/\r\n")] = '\0';
    text_lower(host);
    if (r == 0 && ask_for_body(&(struct question){"docker.get", .target = host}, &login, &error) == 0)
        return print_line(buf_text(&login));
    /* Only these very words make Docker go on without a login. */
    bool unlisted = text_after(error.text, "no grant");
    if (unlisted)
        say("%s", error.text);
    (void)print_line(unlisted ? "credentials not found in native keychain" : error.text);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return usage();
    if (text_ends_with(argv[0], "docker-credential-stint"))
        return docker(argv[1]);
    if (text_equal(argv[1], INIT_CREDENTIAL_SERVE))
        return serve_endpoints();
    if (text_equal(argv[1], INIT_CREDENTIAL_KEEP))
        return keep_token_files();

    AUTO_BUF struct buf output = BUF(WIRE_MESSAGE_MAX);
    struct error error;
    uint64_t due_ms = 0;
    if (text_equal(argv[1], "aws") && argc <= 3)
        return finish(ask_for_body(&(struct question){"aws.process", .provider = argv[2]}, &output, &error),
                      &output, &error);
    if (text_equal(argv[1], "oidc") && argc <= 3)
        return finish(ask_for_identity(argv[2], &output, &due_ms, &error), &output, &error);
    if (text_equal(argv[1], "kubectl") && argc == 4)
        return finish(
            ask_for_body(&(struct question){"kubectl.get", argv[2], argv[3], NULL}, &output, &error), &output,
            &error);
    return usage();
}
