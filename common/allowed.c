#include "common/allowed.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FILE_NAME "allowed.json"
#define FILE_VERSION 1
#define HOSTS_MAX 1000

json_t *allowed_read(struct error *error)
{
    AUTO_FREE char *state = state_folder();
    AUTO_FREE char *named = path_join(state, FILE_NAME);
    if (access(named, F_OK) < 0)
        return json_array();
    AUTO_FREE char *path = path_resolved(named);
    json_auto_t *stored = json_read_file(AT_FDCWD, path, MIB);
    if (json_number_at(stored, "v") == FILE_VERSION)
        return json_incref(json_list_made(stored, "hosts"));
    error_set(error, "%s is damaged, or from a newer stint; remove it, and `stint allow` its hosts again",
              path);
    return NULL;
}

static int check_change(json_t *before, const char *pattern, bool present, struct error *error)
{
    if (!before)
        return -1;
    if (!present && !json_list_has(before, pattern))
        return fail(error, "`stint allow` has not added %s; see `stint allow --list`", pattern);
    if (present && json_array_size(before) >= HOSTS_MAX)
        return fail(error, "`stint allow` holds %d hosts already; move some to network.allow in the policy",
                    HOSTS_MAX);
    return 0;
}

int allowed_check_change(const char *pattern, bool present, struct error *error)
{
    json_auto_t *before = allowed_read(error);
    return check_change(before, pattern, present, error);
}

int allowed_change(const char *pattern, bool present, struct error *error)
{
    AUTO_CLOSE int state = state_open("", error);
    if (state < 0)
        return -1;
    AUTO_CLOSE int lock = lock_folder(state);
    if (lock < 0)
        return fail_errno(error, "cannot lock the state folder");
    json_auto_t *before = allowed_read(error);
    if (check_change(before, pattern, present, error) < 0)
        return -1;

    json_auto_t *stored = json_pack("{si s[]}", "v", FILE_VERSION, "hosts");
    JSON_EACH (host, before)
        if (!text_equal(json_string_value(host), pattern))
            json_array_append(json_object_get(stored, "hosts"), host);
    if (present)
        json_list_add(json_object_get(stored, "hosts"), pattern);
    return json_write_file(state, FILE_NAME, stored) < 0
               ? fail_errno(error, "cannot write in the state folder")
               : 0;
}
