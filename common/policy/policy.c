#include "common/policy/policy.h"

#include "common/io.h"
#include "common/path.h"
#include "common/policy/sections.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

json_t *policy_get(const json_t *policy, const char *section, const char *key)
{
    return json_object_get(json_object_get(policy, section), key);
}

const char *policy_log_path(const json_t *policy)
{
    return json_string_value(policy_get(policy, "audit", "path"));
}

json_t *policy_parse(const char *file, const struct buf *content, const struct type *type,
                     const json_t *outer, struct error *error)
{
    CLEANUP(document_free) struct node *root = document_parse(file, content, error);
    if (!root)
        return NULL;
    AUTO_FREE char *folder = path_parent(file);
    struct reader reader = {.file = file, .folder = folder, .outer = outer, .key = BUF(KIB), .error = error};
    json_t *layer = schema_read(&reader, root, type);
    buf_clear(&reader.key);
    return layer;
}

static void merge_value(json_t *into, const char *key, json_t *value)
{
    json_t *old = json_object_get(into, key);
    json_auto_t *merged = json_copy(value);
    if (json_is_array(old))
        json_array_extend(merged, old);
    if (json_is_object(old))
        json_object_update_missing(merged, old);
    json_object_set(into, key, merged);
}

void policy_add(json_t *policy, json_t *layer, const char *file)
{
    const char *name = NULL;
    json_t *section = NULL;
    json_object_foreach (layer, name, section) {
        const char *key = NULL;
        json_t *value = NULL;
        if (text_equal(name, "ceiling")) {
            json_object_set_new(section, "file", json_printable(file));
            json_array_append(json_list_made(policy, "ceilings"), section);
        } else if (!json_is_object(section) || text_equal(name, "providers")) {
            merge_value(policy, name, section);
        } else {
            json_object_foreach (section, key, value)
                merge_value(json_object_made(policy, name), key, value);
        }
    }
}

/* Whoever can write the site's file, or a folder above it, could lift the ceiling. */
static int check_site_owner(const char *path, struct error *error)
{
    AUTO_FREE char *at = xstrdup(path);
    for (;;) {
        struct stat st;
        if (stat(at, &st) < 0 || st.st_uid != 0 || (st.st_mode & (S_IWGRP | S_IWOTH)))
            return fail(
                error,
                "an ordinary user could change %s, through %s; have root own that, and `chmod go-w` it",
                POLICY_SITE_FILE, at);
        if (text_equal(at, "/"))
            return 0;
        AUTO_FREE char *child = TAKE(at);
        at = path_parent(child);
    }
}

static int check_owner(const char *path, int fd, const struct type *type, struct error *error)
{
    if (type == &type_site_policy) {
        AUTO_FREE char *real = path_resolved(path);
        return check_site_owner(path, error) < 0 ? -1 : check_site_owner(real, error);
    }
    struct stat st;
    if (fstat(fd, &st) < 0 || (st.st_uid != geteuid() && st.st_uid != 0) || (st.st_mode & S_IWOTH))
        return fail(error, "another user could change the policy %s; make it yours, and `chmod o-w` it",
                    path);
    return 0;
}

/* The usual file is absent. One that ends in .yml would go unread, and its limits with it. */
static int check_spelling(const char *path, struct error *error)
{
    AUTO_FREE char *other = xasprintf("%.*s.yml", (int)(strlen(path) - strlen(".yaml")), path);
    if (access(other, F_OK) == 0)
        return fail(error, "%s would not be read; rename it to %s", other, path_name(path));
    return 0;
}

static int add_file(json_t *policy, const char *path, const struct type *type, bool optional,
                    struct error *error)
{
    struct stat st;
    /* A dangling link is a policy that cannot be read, not an absent one. */
    if (optional && lstat(path, &st) < 0 && (errno == ENOENT || errno == ENOTDIR))
        return check_spelling(path, error);
    AUTO_BUF struct buf content = BUF(POLICY_FILE_MAX);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || read_regular(fd, &content) < 0)
        return fail(error, "cannot read the policy %s: %s; it must be a readable file of at most %zu MiB",
                    path, strerror(errno), POLICY_FILE_MAX / MIB);
    if (check_owner(path, fd, type, error) < 0)
        return -1;
    json_auto_t *layer = policy_parse(path, &content, type, policy, error);
    if (!layer)
        return -1;

    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(layer, "providers"), name, settings)
        if (policy_get(policy, "providers", name))
            return fail(error, "%s: providers.%s: %s defines this name already; choose another", path, name,
                        POLICY_SITE_FILE);
    if (type == &type_site_policy)
        json_object_set_new(policy, "site",
                            json_pack("{so* so*}", "network",
                                      json_deep_copy(json_object_get(layer, "network")), "audit",
                                      json_deep_copy(json_object_get(layer, "audit"))));
    policy_add(policy, layer, path);
    json_list_add(json_list_made(policy, "files"), path);
    return 0;
}

char *policy_default_path(void)
{
    AUTO_FREE char *folder = xdg_folder("XDG_CONFIG_HOME", ".config");
    return path_join(folder, "stint/config.yaml");
}

json_t *policy_load(const char *config, struct error *error)
{
    const char *named = config ? config : getenv("STINT_CONFIG");
    bool optional = !named || !named[0];
    AUTO_FREE char *path = optional ? policy_default_path() : path_from_here(named);
    AUTO_FREE char *state = state_folder();
    AUTO_FREE char *log = path_join(state, "audit.jsonl");

    json_auto_t *policy = json_pack("{s{so}}", "audit", "path", json_bytes(log));
    if (add_file(policy, POLICY_SITE_FILE, &type_site_policy, true, error) < 0 ||
        add_file(policy, path, &type_user_policy, optional, error) < 0)
        return NULL;
    return TAKE(policy);
}
