/* What the commands share: recording, and their exit status. */
#include "common/audit.h"
#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "scrubber/commands/commands.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int command_record(const json_t *policy, const char *event, json_t *fields, struct error *error)
{
    char id[17] = "";
    (void)random_hex(id, sizeof(id));
    json_object_set_new(fields, "uid", json_integer(getuid()));
    return audit_append(&(struct audit){policy_log_path(policy), id}, event, fields, AUDIT_WRITTEN, error);
}

int hand_to_broker(char **argv)
{
    struct error error;
    AUTO_FREE char *path = program_path("stint-broker", &error);
    if (path && execv(path, argv - 1) < 0)
        error_set_errno(&error, "cannot start %s", path);
    return command_finish(-1, &error);
}

int command_finish(int result, const struct error *error)
{
    if (fflush(stdout) != 0)
        say("cannot write the output: %s", strerror(errno));
    else if (result < 0)
        say("%s", error->text);
    return result != 0 || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
