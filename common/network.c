#include "common/network.h"

#include "common/address.h"
#include "common/allowed.h"
#include "common/text.h"

#include <fnmatch.h>
#include <string.h>

#define PORT_PROXY_DEFAULT 1080 /* As in curl. */

static bool is_address_of_class(const struct endpoint *endpoint, enum address_class class)
{
    return endpoint->is_address && address_classify(&endpoint->address, endpoint->port) == class;
}

static bool entry_covers(const json_t *entry, const struct endpoint *target)
{
    struct endpoint pattern;
    return endpoint_pattern_parse(json_text_or(entry, "pattern", ""), &pattern) == 0 &&
           endpoint_pattern_covers(&pattern, target);
}

const char *network_allowed_by(const json_t *network, const struct endpoint *target)
{
    if (endpoint_is_metadata(target) || is_address_of_class(target, ADDRESS_UNUSABLE))
        return NULL;
    JSON_EACH (entry, json_object_get(network, "allow"))
        if (entry_covers(entry, target))
            return json_text_at(entry, "rule");

    bool web = target->port == PORT_HTTPS || target->port == PORT_HTTP;
    bool public = !target->is_address || is_address_of_class(target, ADDRESS_PUBLIC);
    return web && public && json_flag_at(network, "allow_any") ? NETWORK_RULE_ANY : NULL;
}

static bool entry_asks(const json_t *entry)
{
    return text_equal(json_text_at(entry, "rule"), NETWORK_RULE_ASK);
}

static bool is_excepted(const json_t *network, const json_t *asking, const struct endpoint *target)
{
    static const char *const users_own[] = {"network.allow", "--allow", ALLOWED_RULE, NULL};
    struct endpoint asked;
    struct endpoint allowed;
    JSON_EACH (entry, json_object_get(network, "allow"))
        if (text_in(json_text_at(entry, "rule"), users_own) && entry_covers(entry, target) &&
            endpoint_pattern_parse(json_text_at(entry, "pattern"), &allowed) == 0 &&
            endpoint_pattern_parse(json_text_at(asking, "pattern"), &asked) == 0 &&
            endpoint_pattern_covers(&asked, &allowed) && !endpoint_pattern_covers(&allowed, &asked))
            return true;
    return false;
}

bool network_asks(const json_t *network, const struct endpoint *target)
{
    JSON_EACH (entry, json_object_get(network, "allow"))
        if (entry_asks(entry) && entry_covers(entry, target) && !is_excepted(network, entry, target))
            return true;
    return false;
}

bool network_allows_name(const json_t *network, const struct endpoint *name)
{
    if (endpoint_is_metadata(name))
        return false;
    JSON_EACH (entry, json_object_get(network, "allow")) {
        struct endpoint pattern;
        if (endpoint_pattern_parse(json_text_or(entry, "pattern", ""), &pattern) < 0)
            continue;
        pattern.port = name->port;
        if (endpoint_pattern_covers(&pattern, name))
            return true;
    }
    return json_flag_at(network, "allow_any");
}

bool network_is_localhost(const struct endpoint *target)
{
    return text_in(target->host, (const char *const[]){"localhost", "127.0.0.1", "::1", NULL});
}

bool network_is_host_port(const json_t *network, const struct endpoint *target)
{
    JSON_EACH (port, json_object_get(network, "host_ports"))
        if (json_integer_value(port) == target->port)
            return network_is_localhost(target);
    return false;
}

json_t *network_site(const json_t *network, const struct endpoint *target)
{
    return json_object_get(json_object_get(network, "sites"), endpoint_format(target, 0).text);
}

/* A forge takes gists, uploads and pushes on other names of its domain too. */
static bool is_below_forge(const json_t *network, const struct endpoint *target)
{
    const char *key = NULL;
    json_t *site = NULL;
    json_object_foreach (json_object_get(network, "sites"), key, site) {
        const char *forge = json_text_or(site, "forge", "");
        AUTO_FREE char *suffix = xasprintf(".%.*s", (int)strcspn(forge, ":"), forge);
        if (text_ends_with(target->host, suffix))
            return true;
    }
    return false;
}

bool network_judges(const json_t *network, const struct endpoint *target)
{
    struct endpoint secure = *target;
    if (secure.port == PORT_HTTP)
        secure.port = PORT_HTTPS;
    if (network_site(network, &secure))
        return true;

    bool below_forge = secure.port == PORT_HTTPS && is_below_forge(network, target);
    bool read_only = false;
    bool opened_by_yes = false;
    JSON_EACH (entry, json_object_get(network, "allow")) {
        if (!entry_covers(entry, target))
            continue;
        bool opens = !below_forge || json_text_at(entry, "pattern")[0] != '*';
        if (json_flag_at(entry, "read_only"))
            read_only = true;
        else if (entry_asks(entry))
            opened_by_yes |= opens;
        else if (opens)
            return false;
    }
    /* Putting a registry behind network.ask must not open it for writing. */
    return read_only || (below_forge && !opened_by_yes);
}

bool network_allows_post(const json_t *network, const struct endpoint *target, const char *path)
{
    JSON_EACH (entry, json_object_get(network, "allow"))
        JSON_EACH (pattern, json_object_get(entry, "also_post"))
            if (entry_covers(entry, target) && json_is_string(pattern) &&
                fnmatch(json_string_value(pattern), path, 0) == 0)
                return true;
    return false;
}

bool network_redirect(const json_t *network, const struct endpoint *target, struct endpoint *instead)
{
    const char *text = json_text_at(json_object_get(network, "connect_to"), endpoint_format(target, 0).text);
    if (!text || endpoint_parse(text, strlen(text), instead) < 0)
        return false;
    if (instead->port == 0)
        instead->port = target->port;
    return true;
}

/* ADDRESS/BITS */
static bool in_block(const char *entry, const struct endpoint *target)
{
    int len = (int)strcspn(entry, "/");
    bool v6 = strchr(entry, ':');
    AUTO_FREE char *first = xasprintf(v6 ? "[%.*s]" : "%.*s", len, entry);
    struct endpoint block;
    uint64_t bits = v6 ? 128 : 32;
    if (endpoint_parse(first, strlen(first), &block) < 0 || !block.is_address || !target->is_address ||
        (entry[len] && text_to_number(entry + len + 1, bits, &bits) < 0))
        return false;
    for (uint64_t i = 0; i < bits + (v6 ? 0 : 96); i++)
        if ((block.address.s6_addr[i / 8] ^ target->address.s6_addr[i / 8]) & (0x80 >> (i % 8)))
            return false;
    return true;
}

static bool bypasses_proxy(const char *entry, const struct endpoint *target)
{
    if (text_equal(entry, "*") || in_block(entry, target))
        return true;
    struct endpoint domain;
    entry += strspn(entry, "*.");
    if (endpoint_parse(entry, strlen(entry), &domain) < 0 || (domain.port && domain.port != target->port))
        return false;
    AUTO_FREE char *suffix = xasprintf(".%s", domain.host);
    return text_equal(target->host, domain.host) ||
           (!target->is_address && text_ends_with(target->host, suffix));
}

const char *network_proxy_for(const json_t *network, const struct endpoint *target)
{
    /* To a proxy, these would mean its own loopback. */
    bool local = is_address_of_class(target, ADDRESS_LOOPBACK) || text_equal(target->host, "localhost") ||
                 text_ends_with(target->host, ".localhost");
    struct endpoint instead;
    if (local || network_redirect(network, target, &instead))
        return NULL;

    AUTO_FREE char *entries = xstrdup(json_text_or(network, "no_proxy", ""));
    char *rest = NULL;
    for (char *entry = strtok_r(entries, ", ", &rest); entry; entry = strtok_r(NULL, ", ", &rest))
        if (bypasses_proxy(entry, target))
            return NULL;
    return json_text_at(json_object_get(network, "proxy"), target->port == PORT_HTTP ? "http" : "https");
}

int network_parse_proxy(const char *url, struct endpoint *proxy, const char **login, size_t *login_len)
{
    const char *start = strstr(url, "://") ? text_after(url, "http://") : url;
    if (!start || text_has_control(url, strlen(url)))
        return -1;
    const char *at = strrchr(start, '@');
    const char *host = at ? at + 1 : start;
    size_t len = strcspn(host, "/");
    if (endpoint_parse(host, len, proxy) < 0 || strlen(host + len) > 1 || endpoint_is_metadata(proxy))
        return -1;
    if (proxy->port == 0)
        proxy->port = PORT_PROXY_DEFAULT;
    *login = start;
    *login_len = at ? (size_t)(at - start) : 0;
    return 0;
}
