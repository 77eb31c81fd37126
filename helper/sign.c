/*
 * stint-sign: what git runs inside in place of ssh-keygen or gpg. It has the broker sign a commit, and leaves
 * everything else, such as checking a signature, to the real program.
 */
#include "common/io.h"
#include "common/text.h"
#include "helper/client.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int ask_for_signature(const struct buf *commit, struct buf *signature, struct error *error)
{
    struct wire_field field = {.key = "signature"};
    AUTO_BUF struct buf request = BUF(WIRE_MESSAGE_MAX);
    AUTO_BUF struct buf reply = BUF(WIRE_MESSAGE_MAX);
    client_begin(&request, "git.sign");
    wire_add_bytes(&request, "payload", commit);
    if (client_ask(NULL, &request, &reply, &field, 1, error) < 0)
        return -1;
    return wire_bytes(field.value, signature) < 0 ? fail(error, "the broker's answer holds no signature") : 0;
}

/* `file` is NULL for gpg's way: from stdin to stdout, with a line of status. */
static int sign(const char *file, struct error *error)
{
    static const char created[] = "[GNUPG:] BEGIN_SIGNING\n[GNUPG:] SIG_CREATED \n";
    AUTO_BUF struct buf commit = BUF(WIRE_BYTES_MAX);
    AUTO_BUF struct buf signature = BUF(WIRE_BYTES_MAX);
    if ((file ? read_file(AT_FDCWD, file, &commit) : read_all(STDIN_FILENO, &commit)) < 0)
        return commit.full
                   ? fail(error, "a commit of more than %d bytes cannot be signed; shorten its message",
                          WIRE_BYTES_MAX)
                   : fail_errno(error, "cannot read the commit");
    if (ask_for_signature(&commit, &signature, error) < 0)
        return -1;

    AUTO_FREE char *beside = file ? xasprintf("%s.sig", file) : NULL;
    AUTO_CLOSE int output =
        file ? open(beside, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : dup(STDOUT_FILENO);
    if (write_all(output, signature.data, signature.len) < 0 ||
        (!file && write_all(STDERR_FILENO, created, strlen(created)) < 0))
        return fail_errno(error, "cannot give git the signature");
    return 0;
}

int main(int argc, char **argv)
{
    bool ssh = argc > 2 && text_equal(argv[1], "-Y");
    bool signs = ssh && text_equal(argv[2], "sign");
    for (int i = 1; !ssh && i < argc; i++)
        signs = signs || text_equal(argv[i], "-bsau");

    struct error error;
    if (!signs) {
        execvp(ssh ? "ssh-keygen" : "gpg", argv);
        error_set_errno(&error, "cannot run %s", ssh ? "ssh-keygen" : "gpg");
    } else if (sign(ssh ? argv[argc - 1] : NULL, &error) == 0) {
        return EXIT_SUCCESS;
    }
    say("%s", error.text);
    return EXIT_FAILURE;
}
