/* git-credential-stint: passes git's request to the broker, and the broker's answer back. */
#include "common/io.h"
#include "common/text.h"
#include "helper/client.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USAGE "usage: git-credential-stint [--socket PATH] get|store|erase\n"
#define ABOUT                                                                                                \
    "\ngit runs this, to borrow from `stint broker`. `stint init git` sets that up.\n\n"                     \
    "Example: git config --global credential.helper stint\n"                                                 \
    "         git config --global credential.useHttpPath true\n"

static int print(const char *text)
{
    return write_all(STDOUT_FILENO, text, strlen(text)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int read_request(const char *operation, struct buf *request, struct error *error)
{
    struct wire_field fields[] = {
        {.key = "url"}, {.key = "protocol"}, {.key = "host"}, {.key = "path"}, {.key = "password"}};
    AUTO_BUF struct buf input = BUF(WIRE_MESSAGE_MAX);
    if (wire_read(STDIN_FILENO, &input) < 0)
        return input.full ? fail(error, "refused git's request: it is over %zu KiB; check the remote's URL",
                                 WIRE_MESSAGE_MAX / KIB)
                          : fail_errno(error, "cannot read git's request");
    if (wire_parse(&input, fields, ARRAY_SIZE(fields), error) < 0)
        return fail(error, "refused git's request: %s; check the remote's URL", error->text);
    /* To git, it would replace the other fields. git never sends it. */
    if (fields[0].value)
        return fail(error, "refused a request with url=; send protocol, host and path");

    client_begin(request, operation);
    for (size_t i = 1; i < ARRAY_SIZE(fields); i++)
        wire_add(request, fields[i].key, fields[i].value);
    return 0;
}

static int exchange(const char *socket, bool get, struct error *error)
{
    struct wire_field fields[] = {
        {.key = "username"}, {.key = "password"}, {.key = "password_expiry_utc"}, {.key = "unserved"}};
    AUTO_BUF struct buf request = BUF(WIRE_MESSAGE_MAX);
    AUTO_BUF struct buf reply = BUF(WIRE_MESSAGE_MAX);
    if (read_request(get ? "git.get" : "git.erase", &request, error) < 0 ||
        client_ask(socket, &request, &reply, fields, ARRAY_SIZE(fields), error) < 0)
        return -1;
    /* With no answer, git asks its next helper. */
    if (!get || fields[3].value)
        return 0;

    AUTO_BUF struct buf answer = BUF(WIRE_MESSAGE_MAX);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        wire_add(&answer, fields[i].key, fields[i].value);
    if (!fields[0].value || !fields[1].value || answer.full)
        return fail(error, "the broker's answer holds no credential");
    return write_all(STDOUT_FILENO, answer.data, answer.len) < 0 ? fail_errno(error, "cannot answer git") : 0;
}

int main(int argc, char **argv)
{
    const char *operation = argc > 1 ? argv[argc - 1] : "";
    const char *socket = argc == 4 && text_equal(argv[1], "--socket") ? argv[2]
                         : argc == 3                                  ? text_after(argv[1], "--socket=")
                                                                      : NULL;
    if (text_equal(operation, "--help") || text_equal(operation, "-h"))
        return print(USAGE ABOUT);
    if (text_equal(operation, "--version"))
        return print("git-credential-stint " STINT_VERSION "\n");
    if ((argc != 2 && !socket) || operation[0] == '-') {
        (void)write_all(STDERR_FILENO, USAGE, strlen(USAGE));
        return EXIT_USAGE;
    }

    bool get = text_equal(operation, "get");
    if (text_equal(operation, "store")) {
        /* Nothing is stored, but git should not meet a closed pipe. */
        AUTO_BUF struct buf input = BUF(WIRE_MESSAGE_MAX);
        (void)wire_read(STDIN_FILENO, &input);
    }
    /* git asks helpers to ignore operations that they do not know. */
    struct error error;
    if ((!get && !text_equal(operation, "erase")) || exchange(socket, get, &error) == 0)
        return EXIT_SUCCESS;
    say("%s", error.text);
    /* git ignores the exit status. Only this keeps it from trying other helpers, or a prompt. */
    if (get)
        (void)print("quit=1\n");
    return EXIT_FAILURE;
}
