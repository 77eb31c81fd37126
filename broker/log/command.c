#include "broker/log/command.h"

#include "broker/input.h"
#include "broker/log/forward.h"
#include "broker/log/keys.h"
#include "broker/log/upkeep.h"
#include "common/io.h"
#include "common/log_files.h"
#include "common/text.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define ROUND_MS 1000
#define BACKOFF_MOST_MS 60000

/* Standard output is a socket, which stint shuts when its run has ended. The last round's problem goes there.
 */
static int attend(const json_t *settings, const json_t *network, struct error *error)
{
    struct pollfd lifeline = {.fd = STDOUT_FILENO, .events = POLLIN};
    struct error problem = {""};
    for (int wait = ROUND_MS; poll(&lifeline, 1, wait) == 0;) {
        int later = wait < BACKOFF_MOST_MS / 2 ? 2 * wait : BACKOFF_MOST_MS;
        wait = log_attend(settings, network, &problem) < 0 ? later : ROUND_MS;
    }
    int r = log_attend(settings, network, error);
    if (r < 0)
        (void)write_all(STDOUT_FILENO, error->text, strlen(error->text));
    /* The run's exit need not wait for this process's own. */
    (void)shutdown(STDOUT_FILENO, SHUT_WR);
    return r;
}

static int checkpoint(const json_t *settings, UNUSED const json_t *network, struct error *error)
{
    if (log_upkeep(settings, error) < 0)
        return -1;
    json_auto_t *latest = log_latest_checkpoint(json_text_at(settings, "path"));
    if (json_dumpf(latest, stdout, JSON_COMPACT | JSON_ENSURE_ASCII) < 0 || putchar('\n') < 0)
        return fail(error, "cannot print the checkpoint; `stint log --event " LOG_CHECKPOINT "` has it");
    return 0;
}

static int forward(const json_t *settings, const json_t *network, struct error *error)
{
    if (json_array_size(json_object_get(settings, "forward")) == 0)
        return fail(error, "the policy names nowhere to send the log; set audit.forward");
    int r = log_upkeep(settings, error);
    return forward_all(settings, network, stdout, error) < 0 ? -1 : r;
}

static int print_key(const json_t *settings, UNUSED const json_t *network, struct error *error)
{
    AUTO_LOG_KEY EVP_PKEY *key = log_key_open(settings, error);
    AUTO_BUF struct buf pem = BUF(4 * KIB);
    if (!key)
        return -1;
    return log_key_public(key, &pem) < 0 || fputs(pem.data, stdout) < 0 ? fail(error, "cannot print the key")
                                                                        : 0;
}

static const struct {
    const char *name;
    int (*run)(const json_t *settings, const json_t *network, struct error *error);
} tasks[] = {{"attend", attend}, {"checkpoint", checkpoint}, {"forward", forward}, {"key", print_key}};

int command_log_upkeep(char **argv)
{
    json_auto_t *brief = input_read(STDIN_FILENO, "log");
    if (!brief)
        return EXIT_USAGE;
    const json_t *settings = json_object_get(brief, "audit");
    struct error error = {"stint and stint-broker are of different releases; reinstall stint"};
    for (size_t i = 0; json_text_at(settings, "path") && i < ARRAY_SIZE(tasks); i++) {
        if (!text_equal(tasks[i].name, argv[1]) ||
            tasks[i].run(settings, json_object_get(brief, "network"), &error) < 0)
            continue;
        if (fflush(stdout) == 0)
            return EXIT_SUCCESS;
        error_set_errno(&error, "cannot write the output");
    }
    say("%s", error.text);
    return EXIT_FAILURE;
}
