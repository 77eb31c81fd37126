/* Sockets in folders that are shown but not searched. A read-only mount does not stop a connection. */
#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define TABLE_MAX (64 * MIB)
#define FIELDS_BEFORE_PATH 7

/* The set of names that sockets are bound to. */
static json_t *bound_names(int table)
{
    json_t *names = json_object();
    AUTO_BUF struct buf text = BUF(TABLE_MAX);
    if (lseek(table, 0, SEEK_SET) < 0 || read_all(table, &text) < 0 || !text.data)
        return names;
    char *rest = NULL;
    for (char *line = strtok_r(text.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        for (int field = 0; field < FIELDS_BEFORE_PATH; field++) {
            line += strcspn(line, " ");
            line += strspn(line, " ");
        }
        if (line[0] && line[0] != '@')
            json_object_set_new_nocheck(names, line, json_true());
    }
    return names;
}

bool sockets_table_has(int table, const char *name)
{
    json_auto_t *names = bound_names(table);
    const char *path = NULL;
    json_t *value = NULL;
    json_object_foreach (names, path, value)
        if (text_equal(path_name(path), name))
            return true;
    return false;
}

void sockets_hide_shown(struct plan *plan)
{
    if (json_array_size(policy_get(plan->policy, "sandbox", "read")) +
            json_array_size(policy_get(plan->policy, "sandbox", "write")) ==
        0)
        return;
    AUTO_CLOSE int table = open("/proc/net/unix", O_RDONLY | O_CLOEXEC);
    json_auto_t *names = bound_names(table);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (names, name, value) {
        AUTO_FREE char *path = name[0] == '/' ? path_resolved(name) : NULL;
        struct stat st;
        if (path && mounts_show(&plan->mounts, path) && stat_no_links(path, &st) == 0 && S_ISSOCK(st.st_mode))
            json_object_set_new_nocheck(plan->survey.masks, path, secret_mask("it is a socket", false));
    }
}
