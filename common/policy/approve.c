#include "common/policy/approve.h"

#include "common/path.h"
#include "common/secret_ref.h"
#include "common/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TIMEOUT_DEFAULT_S 120

static json_t *to_command(const char *text, UNUSED const struct reader *reader)
{
    const char *command = text_after(text, "command:") ? text_after(text, "command:") : text;
    json_auto_t *words = command_split(command);
    return json_array_size(words) > 0 ? json_sprintf("command:%s", command) : NULL;
}

static json_t *to_tool(const char *text, UNUSED const struct reader *reader)
{
    bool whole = text[0] && text[0] != '(' && (!strchr(text, '(') || text_ends_with(text, ")"));
    return whole ? json_string(text) : NULL;
}

static const struct type type_confirmed = {
    "mint, push or api-write", .choices = (const char *const[]){"mint", "push", "api-write", NULL}};
static const struct type type_tool = {"TOOL or TOOL(TEXT), as in \"*(npm publish*)\"", .convert = to_tool};

static const struct field approve_fields[] = {
    {.name = "confirm", LIST_OF(&type_confirmed)},
    {.name = "tools", LIST_OF(&type_tool)},
    {.name = "timeout", &type_duration},
    {.name = "command", &(const struct type){"a program and its arguments", .convert = to_command}},
    {.name = "notify", &type_flag},
    {0},
};

const struct type type_approve = {.fields = approve_fields};

int64_t approve_timeout(const json_t *approve)
{
    return json_object_get(approve, "timeout") ? json_number_at(approve, "timeout") : TIMEOUT_DEFAULT_S;
}

bool approve_confirms(const json_t *approve, const char *kind)
{
    return json_list_has(json_object_get(approve, "confirm"), kind);
}

bool approve_lists_tool(const json_t *approve, const char *tool, const char *text)
{
    AUTO_FREE char *call = xasprintf("%s(%s)", tool, text);
    JSON_EACH (item, json_object_get(approve, "tools")) {
        const char *pattern = json_string_value(item);
        if (fnmatch(pattern, strchr(pattern, '(') ? call : tool, 0) == 0)
            return true;
    }
    return false;
}

static bool is_set(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] && !text_equal(value, "0") && strcasecmp(value, "false") != 0;
}

bool approve_is_unattended(const json_t *approve)
{
    /* The others are those of services that do not set CI. */
    static const char *const signs[] = {"CI", "CODEBUILD_BUILD_ID", "TEAMCITY_VERSION", "TF_BUILD", NULL};
    STRV_EACH (name, signs)
        if (is_set(name))
            return !json_text_at(approve, "command");
    return false;
}

bool approve_notifies(const json_t *approve)
{
    const json_t *notify = json_object_get(approve, "notify");
    AUTO_FREE char *usual = is_set("XDG_RUNTIME_DIR") ? path_join(getenv("XDG_RUNTIME_DIR"), "bus") : NULL;
    return !json_is_false(notify) &&
           (is_set("DBUS_SESSION_BUS_ADDRESS") || (usual && access(usual, F_OK) == 0));
}
