/* Identity tokens for programs that can only read a file. The files are in the sandbox's /run: in memory. */
#include "common/clock.h"
#include "common/init.h"
#include "common/io.h"
#include "helper/credential.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RETRY_MS 5000
#define MARGIN_MS 10

static int write_token(const char *provider, uint64_t *due_ms, struct error *error)
{
    AUTO_BUF struct buf token = BUF(WIRE_MESSAGE_MAX);
    if (ask_for_identity(provider, &token, due_ms, error) < 0)
        return -1;
    AUTO_CLOSE int folder = open_made_folder(AT_FDCWD, INSIDE_TOKENS, 0700);
    if (folder < 0 || replace_file(folder, provider, 0600, token.data, token.len) < 0)
        return fail_errno(error, "cannot write in " INSIDE_TOKENS);
    return 0;
}

/* It holds none of the command's streams, and gets none of its terminal's signals. */
static _Noreturn void keep_fresh(const char *provider, uint64_t due_ms)
{
    (void)setsid();
    (void)close_range(STDIN_FILENO, ~0U, 0);
    for (struct error error;;) {
        uint64_t ms = due_ms + MARGIN_MS;
        /* On the clock that counts while the machine sleeps, as the token's life does. */
        struct timespec pause = {(time_t)(ms / MS_PER_S), (long)(ms % MS_PER_S) * 1000000};
        (void)clock_nanosleep(CLOCK_BOOTTIME, 0, &pause, NULL);
        if (write_token(provider, &due_ms, &error) < 0)
            due_ms = RETRY_MS;
    }
}

static int start_keeping(const char *provider, struct error *error)
{
    uint64_t due_ms = 0;
    if (write_token(provider, &due_ms, error) < 0)
        return -1;
    pid_t keeper = fork();
    if (keeper == 0)
        keep_fresh(provider, due_ms);
    return keeper < 0 ? fail_errno(error, "cannot start a process") : 0;
}

int keep_token_files(void)
{
    const char *listed = getenv(INIT_TOKEN_FILES);
    AUTO_FREE char *providers = xstrdup(listed ? listed : "");
    for (char *rest = providers, *provider = NULL; (provider = strsep(&rest, " "));) {
        struct error error;
        if (start_keeping(provider, &error) < 0) {
            say("no token file from %s: %s", provider, error.text);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
