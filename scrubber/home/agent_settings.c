/* An agent's settings files, cut down to the keys that its profile lists. */
#include "common/path.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "scrubber/home/home.h"
#include "scrubber/home/mcp.h"
#include "scrubber/home/profile.h"
#include "scrubber/plan/harmless.h"
#include "scrubber/settings/clean.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define STATE_FILE_MAX (64 * MIB)

struct selection {
    const json_t *entry;
    struct plan *plan;
    const json_t *profile;
    json_t *servers;
};

static bool is_kept(const json_t *entry, const char *name)
{
    JSON_EACH (pattern, json_object_get(entry, "keep"))
        if (fnmatch(json_string_value(pattern), name, 0) == 0)
            return true;
    return false;
}

static bool select_line(const char *name, const char *value, void *data)
{
    const struct selection *selection = data;
    const char *mcp = json_text_at(selection->entry, "mcp");
    const char *rest = mcp ? text_after(name, mcp) : NULL;
    if (text_ends_with(name, ".env_key")) {
        value += strspn(value, " \t\"'");
        AUTO_FREE char *variable = xstrndup(value, strspn(value, TEXT_ALNUM "_"));
        if (getenv(variable) && !json_object_get(selection->plan->environment, variable) &&
            !plan_provides(selection->plan, variable))
            plan_notice(selection->plan,
                        "withheld %s, which %s names; add a static provider for it, or --env %s", variable,
                        name, variable);
    }
    return rest && rest[0] == '.' ? mcp_add_toml(selection->servers, rest + 1, value)
                                  : is_kept(selection->entry, name);
}

/* The variables that an agent's settings set are judged as those of the shell are, and the rest are named. */
static void select_variables(const struct selection *selection, json_t *given, json_t *kept)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (given, name, value) {
        bool listed = json_list_has(json_object_get(selection->profile, "env"), name);
        JSON_EACH (key, json_object_get(selection->profile, "keys"))
            listed = listed || text_equal(json_text_at(key, "url_env"), name);
        if (listed && (!json_is_string(value) || value_is_harmless(json_string_value(value))))
            json_object_set(kept, name, value);
        else if (is_variable_name(name) && !json_object_get(kept, name) &&
                 !json_object_get(selection->plan->environment, name) &&
                 !plan_provides(selection->plan, name))
            plan_notice(selection->plan,
                        "left env.%s out of ~/%s; if the agent needs it, export it and add --env %s", name,
                        json_text_at(selection->entry, "path"), name);
    }
}

static json_t *select_json(const struct plan *plan, const struct selection *selection, json_t *settings)
{
    json_auto_t *kept = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (settings, key, value)
        if (is_kept(selection->entry, key))
            json_object_set(kept, key, value);
    json_t *cleaned = clean_json(kept);
    select_variables(selection, json_object_get(kept, "env"), json_object_get(cleaned, "env"));

    const char *mcp = json_text_at(selection->entry, "mcp");
    if (mcp) {
        /* Servers that were added for this checkout alone are kept under its path. */
        const json_t *project = json_object_get(json_object_get(settings, "projects"), plan->workspace.root);
        json_object_update(selection->servers, json_object_get(settings, mcp));
        json_object_update(selection->servers, json_object_get(project, mcp));

        json_object_set_new(cleaned, mcp, mcp_clean(selection->servers));
    }
    return cleaned;
}

static void carry_json(struct plan *plan, const struct selection *selection, const char *host_path,
                       const char *text)
{
    const char *in_home = json_text_at(selection->entry, "path");
    json_auto_t *settings = settings_parse_json(text);
    if (!json_is_object(settings)) {
        plan_notice(plan, "left out %s: it is not valid JSON", host_path);
        return;
    }
    json_auto_t *cleaned = select_json(plan, selection, settings);
    AUTO_BUF struct buf line = BUF(STATE_FILE_MAX);
    if (json_flag_at(selection->entry, "merge") && json_text_at(plan->home, "state"))
        json_object_set(json_object_made(plan->home, "merges"), in_home, cleaned);
    else if (json_add_line(&line, cleaned) == 0)
        home_add_setting(plan, in_home, line.data);
}

void home_carry_settings(struct plan *plan, const json_t *profile, const json_t *entry)
{
    const char *in_home = json_text_at(entry, "path");
    AUTO_FREE char *host_path = profile_host_path(profile, in_home);
    bool is_json = text_ends_with(in_home, ".json");
    AUTO_BUF struct buf text = BUF(is_json ? STATE_FILE_MAX : SETTINGS_MAX);
    if (!home_read_host_file(plan, host_path, &text))
        return;

    json_auto_t *servers = json_object();
    struct selection selection = {entry, plan, profile, servers};
    if (is_json) {
        carry_json(plan, &selection, host_path, buf_text(&text));
    } else {
        AUTO_FREE char *cleaned = clean_lines(buf_text(&text), select_line, &selection);
        home_add_setting(plan, in_home, cleaned);
    }
    mcp_review(plan, servers);
}
