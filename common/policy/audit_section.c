#include "common/policy/audit_section.h"

#include "common/secret_ref.h"
#include "common/text.h"

#include <string.h>
#include <sys/un.h>

#define DAY_S 86400
#define KEEP_DAYS_MOST 36600
#define ROTATE_SIZE_LEAST (4 * KIB)

/* The number before `unit`, times `factor`. 0 if the text is anything else. */
static int64_t count_of(const char *text, const char *unit, uint64_t most, int64_t factor)
{
    size_t len = strspn(text, TEXT_DIGITS);
    AUTO_FREE char *digits = xstrndup(text, len);
    uint64_t count = 0;
    bool valid =
        text_equal(text + len + (text[len] == ' '), unit) && text_to_number(digits, most, &count) == 0;
    return valid ? (int64_t)count * factor : 0;
}

static json_t *to_size(const char *text, UNUSED const struct reader *reader)
{
    int64_t size = count_of(text, "KiB", MIB, KIB) + count_of(text, "MiB", MIB, MIB) +
                   count_of(text, "GiB", KIB, KIB * MIB);
    return size >= (int64_t)ROTATE_SIZE_LEAST ? json_integer(size) : NULL;
}

static json_t *to_days(const char *text, UNUSED const struct reader *reader)
{
    int64_t seconds = count_of(text, "d", KEEP_DAYS_MOST, DAY_S);
    return seconds > 0 ? json_integer(seconds) : NULL;
}

static json_t *to_readable_secret(const char *text, const struct reader *reader)
{
    AUTO_FREE char *reference = secret_ref_parse(text, reader->folder);
    return reference ? json_string(reference) : NULL;
}

static json_t *to_socket(const char *text, const struct reader *reader)
{
    json_auto_t *path = type_path.convert(text, reader);
    return json_string_length(path) < sizeof(((struct sockaddr_un){0}).sun_path) ? TAKE(path) : NULL;
}

static const struct type type_readable_secret = {
    "where the secret is, not the secret: file:PATH, env:NAME, keyring:NAME or command:PROGRAM ARGUMENTS",
    .convert = to_readable_secret};

static json_t *read_with_secret(struct reader *reader, const struct node *node,
                                const struct field *const *tables, const char *secret)
{
    json_t *settings = schema_read_fields(reader, node, tables);
    if (json_object_get(settings, secret))
        json_object_set_new(json_object_made(settings, "secrets"), secret,
                            schema_place(reader, node, secret));
    return settings;
}

static const char *const types[] = {"syslog", "journal", "https", NULL};
static const struct type type_type = {"syslog, journal or https", .choices = types};
static const struct type type_socket = {"a socket's path, of up to 107 bytes", .convert = to_socket};
static const struct field any[] = {{.name = "type", &type_type, .required = true}, {0}};
static const struct field local[] = {{.name = "socket", &type_socket}, {0}};
static const struct field remote[] = {
    {.name = "url", &type_https_url, .required = true}, {.name = "token", &type_readable_secret}, {0}};

static const struct type type_local = {.tables = TABLES(any, local)};
static const struct type type_remote = {.tables = TABLES(any, remote)};

static json_t *read_destination(struct reader *reader, const struct node *node)
{
    const struct node *type = node_at(node, "type");
    if (!type || !text_in(type->text, types))
        return schema_fail(reader, node, "type", "is missing or unknown; write %s", type_type.expected);
    bool https = text_equal(type->text, "https");
    json_t *destination =
        read_with_secret(reader, node, https ? type_remote.tables : type_local.tables, "token");
    if (destination && !https && !json_object_get(destination, "socket"))
        json_object_set_new(
            destination, "socket",
            json_string(text_equal(type->text, "syslog") ? "/dev/log" : "/run/systemd/journal/socket"));
    return destination;
}

static const struct type type_destination = {.read = read_destination,
                                             .forms = FORMS(&type_local, &type_remote)};
static const struct type type_size = {"a size of 4KiB or more, such as 64MiB", .convert = to_size};

static const struct field fields[] = {
    {.name = "path", &type_path},
    {.name = "key", &type_readable_secret},
    {.name = "checkpoint_every", &type_duration},
    {.name = "rotate_size", &type_size},
    {.name = "keep", &(const struct type){"a number of days, such as 90d", .convert = to_days}},
    {.name = "forward", LIST_OF(&type_destination)},
    {.name = "exec", &type_flag},
    {.name = "require_exec", &type_flag},
    {.name = "exec_size", &type_size},
    {.name = "transcript", &type_flag},
    {0},
};

static json_t *read_audit(struct reader *reader, const struct node *node)
{
    return read_with_secret(reader, node, (const struct field *const[]){fields, NULL}, "key");
}

const struct type type_audit = {.read = read_audit, .fields = fields};

json_t *audit_secret_holders(json_t *section)
{
    json_t *holders = json_pack("[O*]", section);
    json_array_extend(holders, json_object_get(section, "forward"));
    return holders;
}
