#include "scrubber/home/profile.h"

#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define SUFFIX ".yaml"
#define FILE_MAX (64 * KIB)

static bool is_profile_name(const char *text)
{
    return text_made_of(text, TEXT_ALNUM "-_") && strlen(text) <= 24;
}

static json_t *to_name(const char *text, UNUSED const struct reader *reader)
{
    return is_profile_name(text) ? json_string(text) : NULL;
}

static json_t *to_home_path(const char *text, UNUSED const struct reader *reader)
{
    bool tidy = text[0] != '/' && text[0] != '~' && !strstr(text, "..") && !strstr(text, "//") &&
                !strstr(text, "./") && !text_ends_with(text, "/") && !text_ends_with(text, ".");
    return tidy ? json_string(text) : NULL;
}

static const struct type type_name = {"a profile's name", .convert = to_name};
static const struct type type_home_path = {"a path within the home, such as .agent/settings.json",
                                           .convert = to_home_path};

static const struct field key_fields[] = {
    {.name = "env", &type_variable, .required = true},
    {.name = "host", &type_host, .required = true},
    {.name = "header", &type_text, .required = true},
    {.name = "prefix", &type_text},
    {.name = "url_env", &type_variable},
    {0},
};

static const struct field folder_fields[] = {
    {.name = "path", &type_home_path, .required = true},
    {.name = "env", &type_variable, .required = true},
    {0},
};

static const struct field settings_fields[] = {
    {.name = "path", &type_home_path, .required = true},
    {.name = "keep", LIST_OF(&type_text)},
    {.name = "mcp", &type_text},
    {.name = "merge", &type_flag},
    {0},
};

static json_t *to_hook_path(const char *text, const struct reader *reader)
{
    const char *in_etc = text_after(text, "/etc/");
    json_auto_t *tidy = to_home_path(in_etc ? in_etc : text, reader);
    return tidy && (in_etc ? strchr(in_etc, '/') != NULL : text[0] != '\0') ? json_string(text) : NULL;
}

static const struct type type_hook_path = {"a path within the home, or in a folder of /etc",
                                           .convert = to_hook_path};

static const struct field profile_fields[] = {
    {.name = "version",
     &(const struct type){"1", .choices = (const char *const[]){"1", NULL}},
     .required = true},
    {.name = "commands", LIST_OF(&type_text)},
    {.name = "include", LIST_OF(&type_name)},
    {.name = "hosts", LIST_OF(&type_host_pattern)},
    {.name = "read_only_hosts", LIST_OF(&type_host_pattern)},
    {.name = "also_post", LIST_OF(&type_text)},
    {.name = "registry",
     &(const struct type){"npm, pypi, cargo or go",
                          .choices = (const char *const[]){"npm", "pypi", "cargo", "go", NULL}}},
    {.name = "nested", &type_flag},
    {.name = "env", LIST_OF(&type_variable)},
    {.name = "set_env", &(const struct type){.key = &type_variable, .item = &type_text}},
    {.name = "keys", LIST_OF(&(const struct type){.fields = key_fields})},
    {.name = "without_key", &type_text},
    {.name = "folder", &(const struct type){.fields = folder_fields}},
    {.name = "login", &type_home_path},
    {.name = "carry", LIST_OF(&type_home_path)},
    {.name = "settings", LIST_OF(&(const struct type){.fields = settings_fields})},
    {.name = "hooks", &(const struct type){.key = &type_hook_path, .item = &type_text}},
    {0},
};

static const struct type type_profile = {.fields = profile_fields};

json_t *profile_folders(void)
{
    struct error ignored;
    AUTO_FREE char *policy = policy_default_path();
    AUTO_FREE char *broker = program_path("stint-broker", &ignored);
    const char *beside[] = {policy, POLICY_SITE_FILE, broker};
    json_t *folders = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(beside) && beside[i]; i++) {
        AUTO_FREE char *parent = path_parent(beside[i]);
        AUTO_FREE char *folder = path_join(parent, "profiles");
        json_list_add(folders, folder);
    }
    return folders;
}

/* Names to paths. */
static json_t *available_profiles(void)
{
    json_t *paths = json_object();
    json_auto_t *folders = profile_folders();
    JSON_EACH (folder, folders) {
        AUTO_LISTING DIR *listing = opendir(json_string_value(folder));
        for (const struct dirent *entry = NULL; (entry = next_entry(listing));) {
            AUTO_FREE char *name = xstrndup(entry->d_name, strcspn(entry->d_name, "."));
            AUTO_FREE char *path = path_join(json_string_value(folder), entry->d_name);
            if (is_profile_name(name) && text_equal(entry->d_name + strlen(name), SUFFIX) &&
                !json_object_get(paths, name))
                json_object_set_new(paths, name, json_bytes(path));
        }
    }
    return paths;
}

/* Spares most launches the parsing: a list that is written on one line shows what it lacks. */
static bool may_list(const char *text, const char *command)
{
    const char *list = strstr(text, "\ncommands: [");
    size_t len = list ? strcspn(list, "]#\\") : 0;
    return !list || list[len] != ']' || memmem(list, len, command, strlen(command));
}

/* Adds the profile to `selected`; with `command`, only if it is that command's. */
static int consider(json_t *selected, const char *name, const char *path, const char *command,
                    struct error *error)
{
    JSON_EACH (profile, selected)
        if (text_equal(json_text_at(profile, "name"), name))
            return 0;
    AUTO_BUF struct buf content = BUF(FILE_MAX);
    if (read_file(AT_FDCWD, path, &content) < 0)
        return fail(error, "cannot read the profile %s: %s; it must be a readable file of at most %zu KiB",
                    path, strerror(errno), FILE_MAX / KIB);
    if (command && !may_list(buf_text(&content), command))
        return 0;
    json_auto_t *profile = policy_parse(path, &content, &type_profile, NULL, error);
    if (!profile)
        return -1;
    json_object_set_new(profile, "name", json_string(name));
    json_object_set_new(profile, "file", json_bytes(path));
    AUTO_FREE char *policy = policy_default_path();
    AUTO_FREE char *users = path_parent(policy);
    json_object_set_new(profile, "by_user", json_boolean(path_below(path, users)));
    if (!command || json_list_has(json_object_get(profile, "commands"), command))
        json_array_append(selected, profile);
    return 0;
}

static int add_named(json_t *selected, json_t *available, json_t *names, struct error *error)
{
    JSON_EACH (item, names) {
        const char *name = json_string_value(item);
        const char *path = json_text_at(available, name);
        if (path && consider(selected, name, path, NULL, error) < 0)
            return -1;
        if (path || text_equal(name, "none"))
            continue;
        AUTO_BUF struct buf known = BUF(KIB);
        json_t *value = NULL;
        json_object_foreach (available, name, value)
            buf_printf(&known, "%s, ", name);
        return fail(error, "there is no profile %.40s; choose from %sand none", json_string_value(item),
                    buf_text(&known));
    }
    return 0;
}

json_t *profiles_select(json_t *names, const char *command, struct error *error)
{
    json_auto_t *available = available_profiles();
    json_auto_t *selected = json_array();
    const char *name = NULL;
    json_t *path = NULL;
    json_object_foreach (available, name, path)
        if (command && !json_list_has(names, "none") && json_array_size(selected) == 0 &&
            consider(selected, name, json_string_value(path), command, error) < 0)
            return NULL;
    if (add_named(selected, available, names, error) < 0)
        return NULL;
    /* The list grows as it is walked. */
    JSON_EACH (profile, selected)
        if (add_named(selected, available, json_object_get(profile, "include"), error) < 0)
            return NULL;
    return TAKE(selected);
}

json_t *profiles_all(struct error *error)
{
    json_auto_t *available = available_profiles();
    json_auto_t *names = json_array();
    const char *name = NULL;
    json_t *path = NULL;
    json_object_foreach (available, name, path)
        json_list_add(names, name);
    return profiles_select(names, NULL, error);
}

char *profile_host_path(const json_t *profile, const char *in_home)
{
    const json_t *folder = json_object_get(profile, "folder");
    const char *moved = folder ? getenv(json_text_at(folder, "env")) : NULL;
    if (!moved || moved[0] != '/')
        return path_join(home_folder(), in_home);
    /* A file that usually lies beside the folder, as .claude.json does, moves into it. */
    const char *rest = path_below(in_home, json_text_at(folder, "path"));
    bool moves = rest || text_after(in_home, json_text_at(folder, "path"));
    return moves ? path_join(moved, rest ? rest : in_home) : path_join(home_folder(), in_home);
}
