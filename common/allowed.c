#include "common/allowed.h"

#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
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

json_t *allowed_changed(const char *pattern, bool present, struct error *error)
{
    json_auto_t *before = allowed_read(error);
    if (!before)
        return NULL;
    if (!present && !json_list_has(before, pattern)) {
        error_set(error, "`stint allow` has not added %s; see `stint allow --list`", pattern);
        return NULL;
    }
    json_auto_t *hosts = json_array();
    JSON_EACH (host, before)
        if (!text_equal(json_string_value(host), pattern))
            json_array_append(hosts, host);
    if (present && json_array_size(hosts) >= HOSTS_MAX) {
        error_set(error, "`stint allow` holds %d hosts already; move some to network.allow in the policy",
                  HOSTS_MAX);
        return NULL;
    }
    if (present)
        json_list_add(hosts, pattern);
    return TAKE(hosts);
}

int allowed_write(int state, json_t *hosts, struct error *error)
{
    json_auto_t *stored = json_pack("{si sO}", "v", FILE_VERSION, "hosts", hosts);
    if (json_write_file(state, FILE_NAME, stored) < 0)
        return fail_errno(error, "cannot write in the state folder");
    return 0;
}
