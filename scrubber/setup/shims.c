#include "scrubber/setup/shims.h"

#include "common/io.h"
#include "common/path.h"
#include "common/text.h"
#include "scrubber/home/profile.h"
#include "scrubber/plan/written.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER "shims"
/* By its end alone, since an editor may have another XDG_STATE_HOME than the shell that made the shims. */
#define ANY_FOLDER "/stint/" FOLDER

char *shims_folder(void)
{
    AUTO_FREE char *state = state_folder();
    return path_join(state, FOLDER);
}

static char *path_without_shims(const char *path)
{
    AUTO_BUF struct buf kept = BUF(strlen(path) + 1);
    AUTO_FREE char *copy = xstrdup(path);
    size_t count = 0;
    for (char *rest = copy; rest;) {
        const char *folder = strsep(&rest, ":");
        if (!text_ends_with(folder, ANY_FOLDER) && !text_ends_with(folder, ANY_FOLDER "/"))
            buf_printf(&kept, "%s%s", count++ ? ":" : "", folder);
    }
    return xstrdup(buf_text(&kept));
}

void shims_leave_path(void)
{
    const char *path = getenv("PATH");
    AUTO_FREE char *kept = path && strstr(path, ANY_FOLDER) ? path_without_shims(path) : NULL;
    if (kept)
        (void)setenv("PATH", kept, 1);
}

bool is_shim(const char *path)
{
    AUTO_FREE char *real = path_resolved(path);
    AUTO_FREE char *folder = path_parent(real);
    AUTO_FREE char *named = path_parent(path);
    return text_ends_with(folder, ANY_FOLDER) || text_ends_with(named, ANY_FOLDER);
}

int shims_add(json_t *names, struct error *error)
{
    AUTO_FREE char *stint = program_path("stint", error);
    if (!stint)
        return -1;
    if (reached_through_written(stint, NULL))
        return fail(error, "a sandbox has been able to write %s; install stint elsewhere, and run that one",
                    stint);
    AUTO_CLOSE int folder = state_open(FOLDER, error);
    if (folder < 0)
        return -1;
    AUTO_FREE char *program = shell_quoted(stint);
    JSON_EACH (name, names) {
        AUTO_FREE char *command = shell_quoted(json_string_value(name));
        AUTO_FREE char *script = xasprintf(
            "#!/bin/sh\n# Made by `stint init shell`, v1.\nexec %s run -- %s \"$@\"\n", program, command);
        if (replace_file(folder, json_string_value(name), 0700, script, strlen(script)) < 0)
            return fail_errno(error, "cannot write a shim in the state folder");
    }
    return 0;
}

int shims_remove_all(struct error *error)
{
    AUTO_FREE char *folder = shims_folder();
    AUTO_LISTING DIR *listing = opendir(folder);
    int count = 0;
    for (const struct dirent *entry = NULL; listing && (entry = next_entry(listing)); count++)
        if (unlinkat(dirfd(listing), entry->d_name, 0) < 0)
            return fail_errno(error, "cannot remove %s from %s", entry->d_name, folder);
    (void)rmdir(folder);
    return count;
}

json_t *installed_commands(const char *key, struct error *error)
{
    json_auto_t *profiles = profiles_all(error);
    json_t *commands = profiles ? json_object() : NULL;
    const char *whole = getenv("PATH");
    AUTO_FREE char *path = whole ? path_without_shims(whole) : NULL;
    JSON_EACH (profile, profiles) {
        JSON_EACH (command, json_object_get(profile, key) ? json_object_get(profile, "commands") : NULL) {
            const char *name = json_string_value(command);
            AUTO_FREE char *program = strchr(name, '/') ? NULL : path_search(name, path);
            if (program)
                json_object_set(commands, name, json_object_get(profile, "name"));
        }
    }
    return commands;
}

json_t *installed_agents(struct error *error)
{
    return installed_commands("keys", error);
}
