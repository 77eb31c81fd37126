/* A hidden .env file still shows the names that sandbox.env lets through. */
#include "common/io.h"
#include "common/path.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <fcntl.h>
#include <string.h>

#define DOTENV_MAX MIB

/* A quoted value may span lines, none of which is an assignment of its own. */
static const char *value_end(const char *value)
{
    if (!value[0] || !strchr("\"'`", value[0]))
        return value + strcspn(value, "\r\n");
    const char *at = value + 1;
    while (*at && *at != value[0])
        at += at[0] == '\\' && at[1] && value[0] == '"' ? 2 : 1;
    return *at ? at + 1 : NULL;
}

static char *plain_value(const char *value, const char *end)
{
    if (end > value && strchr("\"'`", value[0]))
        return xstrndup(value + 1, (size_t)(end - value - 2));
    const char *comment = memmem(value, (size_t)(end - value), " #", 2);
    for (end = comment ? comment : end; end > value && strchr(" \t", end[-1]);)
        end--;
    return xstrndup(value, (size_t)(end - value));
}

static void let_through(struct plan *plan, const char *name, const char *value, const char *end,
                        bool exported, struct buf *shown)
{
    if (!json_list_has(policy_get(plan->policy, "sandbox", "env"), name) ||
        json_object_get(policy_get(plan->policy, "sandbox", "set_env"), name))
        return;
    buf_printf(shown, "%s=%.*s\n", name, (int)(end - value), value);
    json_list_add(plan->let_in, name);
    AUTO_FREE char *plain = plain_value(value, end);
    if (exported && !json_object_get(plan->environment, name))
        plan_set_variable(plan, name, plain);
}

void dotenv_let_through(struct plan *plan, const char *path, json_t *mask)
{
    const char *file = path_name(path);
    AUTO_BUF struct buf text = BUF(DOTENV_MAX);
    if (json_array_size(policy_get(plan->policy, "sandbox", "env")) == 0 ||
        !(text_after(file, ".env") || text_after(file, ".dev.vars") || text_ends_with(file, ".env")))
        return;
    if (read_file_no_links(AT_FDCWD, path, &text) < 0) {
        if (text.full)
            plan_notice(plan, "%s is over %zu KiB, so sandbox.env lets in none of its names; shorten it",
                        path, DOTENV_MAX / KIB);
        return;
    }
    bool exported = text_equal(path_below(path, plan->workspace.root), ".env") ||
                    text_equal(path_below(path, plan->workspace.cwd), ".env");
    AUTO_BUF struct buf shown = BUF(DOTENV_MAX);
    for (const char *at = buf_text(&text); at && *(at += strspn(at, " \t\r\n"));) {
        at = text_after(at, "export ") ? text_after(at, "export ") : at;
        AUTO_FREE char *name = xstrndup(at, strspn(at, TEXT_ALNUM "_.-"));
        const char *value = text_after(at + strlen(name) + strspn(at + strlen(name), " \t"), "=");
        if (value) {
            value += strspn(value, " \t");
            at = value_end(value);
        }
        if (value && at)
            let_through(plan, name, value, at, exported, &shown);
        at = at ? strchr(at, '\n') : NULL;
    }
    if (shown.len > 0)
        json_object_set_new(mask, "content", json_bytes(shown.data));
}
