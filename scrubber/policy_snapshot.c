#include "scrubber/policy_snapshot.h"

#include "common/endpoint.h"
#include "common/io.h"
#include "common/log_files.h"
#include "common/policy/policy.h"
#include "common/secret_shape.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WITHHELD "(withheld)"
#define SUFFIX ".json"

/* A command's arguments may hold anything. */
static json_t *program_alone(const char *text, const char *command)
{
    const char *program = command + strspn(command, " ");
    size_t len = (size_t)(program - text) + strcspn(program, " =");
    return json_sprintf("%.*s%s", (int)len, text, text[len] ? " " WITHHELD : "");
}

static json_t *clean_text(const char *key, const char *value)
{
    AUTO_FREE char *text = text_redacted(value);
    struct endpoint host;
    const char *path = NULL;
    if (strstr(text, "command:"))
        return program_alone(text, strstr(text, "command:") + strlen("command:"));
    if (text_equal(key, "proxy") && strchr(text, '@'))
        return json_printable(strrchr(text, '@') + 1);
    /* Some collectors take their token as the path. */
    if (text_equal(key, "forward") && endpoint_from_url(text, &host, &path) == 0 && path[0])
        return json_sprintf("%.*s/" WITHHELD, (int)(path - text), text);
    return json_printable(text_equal(key, "set_env") || text_equal(key, "external_id") ? WITHHELD : text);
}

/* `key` is the value's own, or that of the section which decides for all below it.
 * NOLINTNEXTLINE(misc-no-recursion) */
static json_t *clean(const char *key, json_t *value)
{
    if (json_is_string(value))
        return clean_text(key, json_string_value(value));
    json_t *copy = json_is_object(value)  ? json_object()
                   : json_is_array(value) ? json_array()
                                          : json_incref(value);
    JSON_EACH (item, value)
        json_array_append_new(copy, clean(key, item));
    bool decides = text_equal(key, "set_env") || text_equal(key, "forward");
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach (value, name, member)
        json_object_set_new(copy, name, clean(decides ? key : name, member));
    return copy;
}

/* The file's time tells retention that it is still in use. */
static bool find_stored(int folder, const char *link, struct digest *hash)
{
    char name[sizeof(hash->hex) + sizeof(SUFFIX)] = "";
    return readlinkat(folder, link, name, sizeof(name) - 1) == sizeof(name) - 2 &&
           utimensat(folder, name, NULL, 0) == 0 &&
           text_copy(hash->hex, sizeof(hash->hex), name, sizeof(hash->hex) - 1) == 0;
}

static int store(int folder, const char *link, json_t *whole, struct digest *hash)
{
    json_auto_t *cleaned = clean("", whole);
    AUTO_BUF struct buf text = BUF(POLICY_SNAPSHOT_MAX);
    if (json_add_line(&text, cleaned) < 0)
        return -1;
    *hash = digest_of(text.data, text.len);
    AUTO_FREE char *name = xasprintf("%s" SUFFIX, hash->hex);
    if (replace_file(folder, name, 0600, text.data, text.len) < 0)
        return -1;
    /* It fails if the link is there already, and without one the next launch only takes longer. */
    UNUSED int linked = symlinkat(name, folder, link);
    return 0;
}

int policy_snapshot_store(const struct plan *plan, struct digest *hash, struct error *error)
{
    const char *log = policy_log_path(plan->policy);
    AUTO_CLOSE int folder = log_folder_open(log, LOG_POLICIES, error);
    if (folder < 0)
        return -1;
    json_auto_t *whole = json_pack("{si sO sO}", "v", POLICY_SNAPSHOT_VERSION, "policy", plan->policy,
                                   "hosts", json_object_get(plan->network, "allow"));
    AUTO_BUF struct buf text = BUF(POLICY_SNAPSHOT_MAX);
    /* With a path that is not UTF-8 the text stops short, and cannot tell two policies apart. */
    bool complete = json_add_line(&text, whole) == 0;
    struct digest link = digest_of(text.data, text.len);
    if ((complete && find_stored(folder, link.hex, hash)) || store(folder, link.hex, whole, hash) == 0)
        return 0;
    return fail_errno(error, "cannot write the log's copy of the policy, in %s.d/" LOG_POLICIES, log);
}
