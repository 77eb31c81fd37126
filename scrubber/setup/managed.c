#include "scrubber/setup/managed.h"

#include "common/json.h"
#include "common/path.h"
#include "common/wire.h"
#include "scrubber/commands/commands.h"
#include "scrubber/setup/edit.h"

#include <sys/stat.h>

/*
 * Only root can make that file outside, where anybody can set a variable. The hook needs no program of
 * stint's, since the agents carry on when a hook cannot be started. To all three, status 2 means "refuse".
 */
#define HOOK                                                                                                 \
    "test -e " INSIDE_INIT " || { echo 'This machine lets agents work only inside stint. Start it with: "    \
    "stint run -- %s' >&2; exit 2; }"

struct managed {
    const char *agent;
    const char *file;
    const char *event; /* One that can stop a prompt before it reaches the model. */
    int (*edit)(const char *path, const char *event, const char *command, bool present, struct error *error);
};

static int edit_toml(const char *path, const char *event, const char *command, bool present,
                     struct error *error)
{
    AUTO_FREE char *body = xasprintf(
        "[[hooks.%s]]\n[[hooks.%s.hooks]]\ntype = \"command\"\ncommand = \"%s\"\n", event, event, command);
    return edit_block(path, "shell", present ? body : NULL, error);
}

/* Returns whether that changed the settings. */
static bool set_entry(json_t *settings, const char *event, json_t *entry, bool present)
{
    json_t *hooks = json_object_made(settings, "hooks");
    json_t *list = json_list_made(hooks, event);
    size_t at = 0;
    while (at < json_array_size(list) && !json_equal(json_array_get(list, at), entry))
        at++;
    bool changed = present != (at < json_array_size(list));
    if (changed)
        (void)(present ? json_array_append(list, entry) : json_array_remove(list, at));
    if (json_array_size(list) == 0)
        json_object_del(hooks, event);
    if (json_object_size(hooks) == 0)
        json_object_del(settings, "hooks");
    return changed;
}

static int edit_json(const char *path, const char *event, const char *command, bool present,
                     struct error *error)
{
    AUTO_BUF struct buf text = BUF(EDIT_FILE_MAX);
    int exists = edit_read(path, &text, error);
    if (exists < 0)
        return -1;
    json_auto_t *settings = exists ? json_parse_object(buf_text(&text), text.len) : json_object();
    const json_t *hooks = json_object_get(settings, "hooks");
    const json_t *list = json_object_get(hooks, event);
    if (!settings || (hooks && !json_is_object(hooks)) || (list && !json_is_array(list)))
        return fail(error,
                    "%s is not plain JSON of the usual shape, so it was left alone; edit it yourself, after "
                    "the file that --root FOLDER writes",
                    path);
    json_auto_t *entry = json_pack("{s[{ss ss}]}", "hooks", "type", "command", "command", command);
    if (!set_entry(settings, event, entry, present))
        return 0;

    AUTO_FREE char *dumped = json_dumps(settings, JSON_INDENT(2));
    buf_clear(&text);
    buf_printf(&text, "%s\n", dumped);
    if ((json_object_size(settings) == 0 ? edit_remove(path, error) : edit_write(path, &text, error)) < 0)
        return -1;
    command_print("%s %s", present ? "changed" : "restored", path);
    return 1;
}

static const struct managed agents[] = {
    {"claude", "etc/claude-code/managed-settings.d/stint.json", "UserPromptSubmit", edit_json},
    {"codex", "etc/codex/requirements.toml", "UserPromptSubmit", edit_toml},
    {"gemini", "etc/gemini-cli/settings.json", "BeforeAgent", edit_json},
};

int managed_hooks_set(const char *root, bool present, struct error *error)
{
    /* Every user's agent has to read these. */
    umask(022);
    int changed = 0;
    for (const struct managed *agent = agents; agent < agents + ARRAY_SIZE(agents); agent++) {
        AUTO_FREE char *path = path_join(root, agent->file);
        AUTO_FREE char *command = xasprintf(HOOK, agent->agent);
        int r = agent->edit(path, agent->event, command, present, error);
        if (r < 0)
            return -1;
        changed += r;
    }
    return changed;
}
