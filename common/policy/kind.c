#include "common/policy/kind.h"

#include "common/options.h"
#include "common/text.h"

#include <string.h>

const struct provider_kind *provider_kind_named(const char *type)
{
    const struct provider_kind *const *kind = provider_kinds;
    while (*kind && !text_equal((*kind)->type, type))
        kind++;
    return *kind;
}

const struct provider_kind *provider_kind_of(const json_t *settings)
{
    return provider_kind_named(json_text_at(settings, "type"));
}

bool provider_is_remote(const json_t *settings)
{
    return text_equal(json_text_at(settings, "type"), "remote");
}

const char *provider_clients(const json_t *settings)
{
    const struct provider_kind *kind =
        provider_kind_named(json_text_at(settings, provider_is_remote(settings) ? "lends" : "type"));
    return kind && kind->clients ? kind->clients : "";
}

static const char *const levels[] = {"read", "write", "admin", NULL};

int permission_rank(const char *level)
{
    for (int i = 0; levels[i]; i++)
        if (text_equal(level, levels[i]))
            return i + 1;
    return 0;
}

char *permissions_format(const json_t *permissions)
{
    AUTO_BUF struct buf text = BUF(4 * KIB);
    const char *name = NULL;
    json_t *level = NULL;
    json_object_foreach ((json_t *)permissions, name, level)
        buf_printf(&text, "%s%s %s", text.len ? ", " : "", name, json_string_value(level));
    return xstrdup(buf_text(&text));
}

/* Forges keep adding permissions, so the names are theirs to judge. */
static json_t *to_permission(const char *text, UNUSED const struct reader *reader)
{
    return text_made_of(text, TEXT_LOWER "_") && strlen(text) <= 64 ? json_string(text) : NULL;
}

static const struct type type_permission = {"a permission's name, such as contents or pull_requests",
                                            .convert = to_permission};

/* Only a name that nearly is a usual one is refused: it would load, and then grant nothing. */
static json_t *read_permission(struct reader *reader, const struct node *node)
{
    static const char *const usual[] = {"actions",       "checks",   "contents",  "issues", "metadata",
                                        "pull_requests", "statuses", "workflows", NULL};
    const char *near = NULL;
    STRV_EACH (name, usual)
        near = node->text ? options_nearer(node->text, near, name) : NULL;
    if (near && !text_equal(near, node->text))
        return schema_fail(reader, node, NULL, "unknown permission; did you mean %s?", near);
    return schema_read(reader, node, &type_permission);
}

const struct type type_permissions = {
    .key = &(const struct type){.read = read_permission},
    .item = &(const struct type){"read, write or admin", .choices = levels},
};
