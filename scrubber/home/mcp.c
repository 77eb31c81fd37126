#include "scrubber/home/mcp.h"

#include "common/network.h"
#include "common/path.h"
#include "common/secret_ref.h"
#include "common/text.h"
#include "scrubber/plan/harmless.h"
#include "scrubber/settings/clean.h"

#include <stdlib.h>
#include <string.h>

static const char *const plain_keys[] = {
    "type",        "command", "args",     "cwd",       "url",
    "httpUrl",     "enabled", "disabled", "*timeout*", "trust",
    "description", "*_tools", "*Tools",   "env_vars",  "bearer_token_env_var",
    NULL};

/* Servers take keys as plain arguments and in their URLs, where only the looks of the text give them away. */
static bool hides_key(const char *text)
{
    return text && text[0] != '/' && !value_is_reference(text) && text_looks_random(text);
}

static json_t *clean_server(const json_t *server)
{
    json_t *copy = clean_json(server);
    json_t *args = json_object_get(copy, "args");
    for (size_t i = json_array_size(args); i-- > 0;)
        if (hides_key(json_string_value(json_array_get(args, i))))
            json_array_remove(args, i);
    STRV_EACH (key, ((const char *const[]){"url", "httpUrl", NULL}))
        if (hides_key(json_text_at(copy, key)))
            json_object_del(copy, key);
    return copy;
}

json_t *mcp_clean(json_t *servers)
{
    json_t *cleaned = json_object();
    const char *name = NULL;
    json_t *server = NULL;
    json_object_foreach (servers, name, server) {
        json_t *copy = clean_server(server);
        const char *key = NULL;
        json_t *value = NULL;
        void *next = NULL;
        json_object_foreach_safe (copy, next, key, value)
            if (!text_matches_any(key, plain_keys) && !text_equal(key, "env") && !text_equal(key, "headers"))
                json_object_del(copy, key);
        json_object_foreach (json_object_get(server, "env"), key, value)
            if (is_variable_name(key) && !json_object_get(json_object_get(copy, "env"), key))
                json_object_set_new(json_object_get(copy, "env"), key, json_sprintf("${%s}", key));
        /* An agent may refuse its whole settings file for one server that has no address. */
        if (json_object_get(copy, "command") || json_object_get(copy, "url") ||
            json_object_get(copy, "httpUrl"))
            json_object_set(cleaned, name, copy);
        json_decref(copy);
    }
    return cleaned;
}

/* The variable that gives a server this value inside. NULL if it needs none. */
static char *variable_behind(const char *key, const char *value)
{
    if (!value_is_reference(value))
        return variable_is_harmless(key, value) ? NULL : xstrdup(key);
    const char *name = strchr(value, '$') + 1;
    name += name[0] == '{';
    return xstrndup(name, strspn(name, TEXT_ALNUM "_"));
}

static void review_secrets(const struct plan *plan, json_t *server, struct buf *fixes)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(server, "env"), key, value) {
        AUTO_FREE char *name = variable_behind(key, json_is_string(value) ? json_string_value(value) : "");
        if (name && is_variable_name(name) && !json_object_get(plan->environment, name))
            buf_printf(fixes, "; it lacks %s: export that, and add --env %s%s", name, name,
                       json_flag_at(server, "toml") ? " (and name it in its env_vars)" : "");
    }
    json_auto_t *cleaned = clean_server(server);
    if (!json_equal(json_object_get(cleaned, "args"), json_object_get(server, "args")) &&
        json_object_get(server, "args"))
        buf_add_text(fixes, "; a secret was taken out of its arguments: pass that in a variable, with --env");
    if (json_object_size(json_object_get(cleaned, "headers")) <
        json_object_size(json_object_get(server, "headers")))
        buf_add_text(fixes, "; its headers were withheld: have a static provider add the secret");
}

static void review_url(const struct plan *plan, const char *given, struct buf *fixes)
{
    AUTO_FREE char *url = text_without_logins(given);
    url[strcspn(url, "?#")] = '\0';
    struct endpoint host;
    const char *path = NULL;
    if (text_reveals_secret(given) || hides_key(given))
        buf_add_text(fixes, "; a secret was taken out of its URL: have a static provider add it as a header");
    if (endpoint_from_url(url, &host, &path) < 0)
        return;
    bool local = network_is_localhost(&host);
    if (local && !network_is_host_port(plan->network, &host))
        buf_printf(fixes, "; it is on the host: add --host-port %u", host.port);
    else if (!local && !network_allowed_by(plan->network, &host))
        buf_printf(fixes, "; its host is closed: run `stint allow %s`",
                   endpoint_format(&host, PORT_HTTPS).text);
}

static void review_program(const struct plan *plan, const json_t *server, struct buf *fixes)
{
    const char *command = json_text_at(server, "command");
    if (text_in(path_name(command), (const char *const[]){"docker", "podman", NULL})) {
        buf_add_text(
            fixes,
            "; there is no container engine inside: start it outside, over HTTP, and add --host-port PORT");
        return;
    }
    AUTO_FREE char *found = strchr(command, '/') ? NULL : path_search(command, getenv("PATH"));
    if (!strchr(command, '/') && !found)
        buf_add_text(fixes, "; its program is not on PATH: install it");
    json_auto_t *paths = json_pack("[s]", command);
    json_array_extend(paths, json_object_get(server, "args"));
    JSON_EACH (item, paths) {
        const char *path = json_string_value(item);
        AUTO_FREE char *real = path && path[0] == '/' ? path_real(path) : NULL;
        if (real && !mounts_show(&plan->mounts, real))
            buf_printf(fixes, "; %s is not inside: add --read for it", path);
    }
}

void mcp_review(struct plan *plan, json_t *servers)
{
    const char *name = NULL;
    json_t *server = NULL;
    json_object_foreach (servers, name, server) {
        AUTO_BUF struct buf fixes = BUF(2 * KIB);
        const char *url = json_text_or(server, "url", json_text_at(server, "httpUrl"));
        if (json_flag_at(server, "disabled") || json_is_false(json_object_get(server, "enabled")))
            continue;
        review_secrets(plan, server, &fixes);
        if (url)
            review_url(plan, url, &fixes);
        if (json_text_at(server, "command"))
            review_program(plan, server, &fixes);
        else if (!url)
            buf_add_text(&fixes, "; its definition was not understood: write it as a table of its own");
        if (fixes.len > 0)
            plan_notice(plan, "the MCP server %.64s will fail:%s", name, fixes.data + 1);
    }
}

/* TOML's plain values are JSON too, but for its single quotes and inline tables. */
static json_t *toml_value(const char *value)
{
    AUTO_FREE char *copy = xstrdup(value);
    for (char *at = copy; !strchr(value, '"') && (at = strchr(at, '\''));)
        *at = '"';
    return settings_parse_json(copy);
}

bool mcp_add_toml(json_t *servers, const char *name, const char *value)
{
    AUTO_FREE char *server_name = xstrndup(name, strcspn(name, "."));
    const char *key = name + strlen(server_name) + (name[strlen(server_name)] == '.');
    json_t *server = json_object_made(servers, server_name);
    json_object_set_new(server, "toml", json_true());
    json_auto_t *parsed = toml_value(value);
    if (text_after(key, "env.")) {
        json_object_set_new(json_object_made(server, "env"), text_after(key, "env."), json_string(""));
    } else if (text_equal(key, "env")) {
        /* Each NAME of { NAME = "...", ... }. */
        for (const char *at = value; (at = strpbrk(at, "{,")); at++) {
            const char *start = at + 1 + strspn(at + 1, " \t\"");
            AUTO_FREE char *variable = xstrndup(start, strspn(start, TEXT_ALNUM "_"));
            if (start[strlen(variable) + strspn(start + strlen(variable), " \t\"")] == '=')
                json_object_set_new(json_object_made(server, "env"), variable, json_string(""));
        }
    } else if (text_after(key, "http_headers")) {
        json_object_set_new(json_object_made(server, "headers"), "any", json_string(""));
    } else if (parsed) {
        json_object_set(server, key, parsed);
    }
    bool hidden = hides_key(json_string_value(parsed));
    JSON_EACH (word, parsed)
        hidden = hidden || hides_key(json_string_value(word));
    return text_matches_any(key, plain_keys) && !strchr(key, '.') && !hidden;
}
