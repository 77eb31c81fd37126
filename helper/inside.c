/* stint-inside, which is `stint` in a sandbox: the agent's own word to the log, or to a person. */
#include "common/io.h"
#include "common/text.h"
#include "helper/client.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INPUT_MAX (64 * MIB)
#define STRING_KEPT (8 * KIB)
#define CUT_MARK "[cut]"
#define EXIT_BLOCK 2 /* The status at which agents drop the tool call, and show the model stderr. */

static const char usage[] =
    "Usage: stint note [--tool NAME] [TEXT...]\n"
    "       stint ask [--tool NAME] [TEXT...]\n"
    "       stint hook\n\n"
    "note  puts TEXT in the run's log.\n"
    "ask   has the user confirm TEXT. It exits with 0 for a yes, and else with 1 and the reason.\n"
    "hook  notes a tool call, and asks if the policy's approve.tools lists it. It exits with 2 for a no.\n\n"
    "With no TEXT they read stdin, which may be the JSON that an agent gives its hooks.\n"
    "stint's other commands work only outside the sandbox.\n\n"
    "Example: stint ask 'drop the staging tables?' && make reset\n";

/* Whether a JSON string can end here: not within UTF-8, nor before the second half of a surrogate pair. */
static bool starts_character(const char *at)
{
    bool second_half = strncasecmp(at, "\\ud", 3) == 0 && strchr("cdefCDEF", at[3]);
    return !second_half && ((unsigned char)at[0] & 0xc0) != 0x80;
}

/* Copies JSON with the end of each long string left out. */
static void shorten_json(const struct buf *input, size_t kept, struct buf *output)
{
    bool quoted = false;
    bool cutting = false;
    size_t start = 0;
    for (size_t at = 0, len = 1; at < input->len; at += len) {
        char byte = input->data[at];
        len = !quoted || byte != '\\' ? 1 : strnlen(input->data + at, input->data[at + 1] == 'u' ? 6 : 2);
        if (byte == '"') {
            quoted = !quoted;
            cutting = false;
            start = at;
        } else if (quoted && !cutting && at - start > kept && starts_character(input->data + at)) {
            cutting = true;
            buf_add_text(output, CUT_MARK);
        }
        if (!cutting)
            buf_add(output, input->data + at, len);
    }
}

/* A tool call can hold a whole file. It stays JSON if it can, so that the broker still finds the tool's name.
 */
static void fit(const struct buf *input, struct buf *payload)
{
    if (buf_add(payload, buf_text(input), input->len) == 0)
        return;
    for (size_t kept = STRING_KEPT; input->data[0] == '{' && kept >= 32; kept /= 4) {
        buf_clear(payload);
        shorten_json(input, kept, payload);
        if (!payload->full)
            return;
    }
    buf_clear(payload);
    buf_add(payload, input->data, WIRE_BYTES_MAX - strlen(CUT_MARK));
    buf_add_text(payload, CUT_MARK);
}

static int send_word(const char *command, const char *tool, char **words, struct error *error)
{
    AUTO_BUF struct buf input = BUF(INPUT_MAX);
    for (char **word = words; *word; word++)
        buf_printf(&input, "%s%s", word > words ? " " : "", *word);
    if (!words[0] && read_all(STDIN_FILENO, &input) < 0)
        return input.full ? fail(error, "the input is over %zu MiB; send less", INPUT_MAX / MIB)
                          : fail_errno(error, "cannot read the input");
    while (input.len > 0 && input.data[input.len - 1] == '\n')
        buf_truncate(&input, input.len - 1);

    AUTO_FREE char *operation = xasprintf("agent.%s", command);
    AUTO_BUF struct buf payload = BUF(WIRE_BYTES_MAX);
    AUTO_BUF struct buf request = BUF(WIRE_MESSAGE_MAX);
    AUTO_BUF struct buf reply = BUF(WIRE_MESSAGE_MAX);
    fit(&input, &payload);
    client_begin(&request, operation);
    wire_add(&request, "target", tool);
    wire_add_bytes(&request, "payload", &payload);
    return client_ask(NULL, &request, &reply, NULL, 0, error);
}

static int print_usage(int fd, int status)
{
    return write_all(fd, usage, strlen(usage)) < 0 ? EXIT_FAILURE : status;
}

int main(int argc, char **argv)
{
    static const char *const helps[] = {"--help", "-h", NULL};
    if (argc > 1 && (text_in(argv[1], helps) || text_in(argv[2], helps)))
        return print_usage(STDOUT_FILENO, EXIT_SUCCESS);
    if (argc < 2 || !text_in(argv[1], (const char *const[]){"note", "ask", "hook", NULL})) {
        say("this is a sandbox, which has only `stint note`, `stint ask` and `stint hook`; the user can run "
            "the rest outside");
        return EXIT_USAGE;
    }
    char **words = argv + 2;
    const char *tool = text_equal(words[0], "--tool") ? words[1] : NULL;
    words += tool ? 2 : 0;
    if (text_equal(words[0], "--"))
        words++;
    else if (words[0] && text_after(words[0], "--"))
        return print_usage(STDERR_FILENO, EXIT_USAGE);
    if (!words[0] && isatty(STDIN_FILENO))
        return print_usage(STDERR_FILENO, EXIT_USAGE);

    struct error error;
    if (send_word(argv[1], tool, words, &error) == 0)
        return EXIT_SUCCESS;
    say("%s", error.text);
    return text_equal(argv[1], "hook") ? EXIT_BLOCK : EXIT_FAILURE;
}
