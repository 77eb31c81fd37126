#include "providers/aws_keys.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/source_ref.h"
#include "common/text.h"
#include "providers/issuer.h"
#include "providers/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *key;
    const char *variable; /* In any case, also its name in a profile. */
} fields[] = {
    {"AccessKeyId", AWS_ID_VARIABLE},
    {"SecretAccessKey", AWS_SECRET_VARIABLE},
    {"SessionToken", AWS_TOKEN_VARIABLE},
};

static void set_field(json_t *keys, size_t index, const char *value)
{
    if (value && value[0])
        json_object_set_new(keys, fields[index].key, json_bytes(value));
}

static bool are_usable(const json_t *keys)
{
    const char *token = json_text_at(keys, "SessionToken");
    return is_token(json_text_at(keys, "AccessKeyId")) && json_text_at(keys, "SecretAccessKey") &&
           (!token || is_token(token));
}

static int from_variables(json_t *keys, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        set_field(keys, i, getenv(fields[i].variable));
    if (!are_usable(keys))
        return fail(error, AWS_ID_VARIABLE " and " AWS_SECRET_VARIABLE
                                           " hold no key; export them before you start stint");
    return 0;
}

static char *trimmed(char *text)
{
    text += strspn(text, " \t");
    for (size_t len = strlen(text); len > 0 && strchr(" \t\r", text[len - 1]);)
        text[--len] = '\0';
    return text;
}

static void take_setting(json_t *keys, const char *name, const char *value)
{
    if (strcasecmp(name, "aws_security_token") == 0) /* Its older name. */
        name = AWS_TOKEN_VARIABLE;
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        if (strcasecmp(name, fields[i].variable) == 0)
            set_field(keys, i, value);
}

static int from_profile(json_t *keys, const char *reference, struct error *error)
{
    const char *name = text_after(reference, "profile:");
    AUTO_FREE char *heading = xasprintf("[%.*s]", (int)strcspn(name, ":"), name);
    AUTO_BUF struct buf text = BUF(MIB);
    if (read_file(AT_FDCWD, ref_file(reference), &text) < 0)
        return fail(error, "cannot read %s: %s; run `aws configure`, or use a command: source",
                    ref_file(reference), strerror(errno));
    bool wanted = false;
    for (char *rest = text.data, *line = NULL; (line = strsep(&rest, "\n"));) {
        const char *setting = trimmed(strsep(&line, "=:"));
        if (setting[0] == '[')
            wanted = text_after(setting, heading);
        else if (wanted && line)
            take_setting(keys, setting, trimmed(line));
    }
    if (!are_usable(keys))
        return fail(error,
                    "that profile has no access key in %s; for SSO or a role, write \"source: command:aws "
                    "configure export-credentials --profile NAME --format process\"",
                    ref_file(reference));
    return 0;
}

static int from_command(json_t *keys, const char *reference, struct error *error)
{
    AUTO_BUF struct buf output = BUF(SECRET_MAX);
    if (secret_read(reference, &output, error) < 0)
        return -1;
    json_auto_t *printed = json_parse_object(output.data, output.len);
    time_t end = 0;
    if (clock_parse(json_text_or(printed, "Expiration", ""), &end) == 0 && end <= time(NULL))
        return fail(error,
                    "its command gave a key that has expired; log in again outside the sandbox, as with "
                    "`aws sso login`");
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        set_field(keys, i, json_text_at(printed, fields[i].key));
    if (json_number_at(printed, "Version") != 1 || !are_usable(keys))
        return fail(error, "its command did not print a key as credential_process does; with `aws configure "
                           "export-credentials`, add --format process");
    return 0;
}

json_t *aws_keys_read(const char *reference, struct error *error)
{
    json_auto_t *keys = json_object();
    int r = text_equal(reference, "env")        ? from_variables(keys, error)
            : text_after(reference, "profile:") ? from_profile(keys, reference, error)
                                                : from_command(keys, reference, error);
    return r < 0 ? NULL : TAKE(keys);
}
