#include "common/endpoint.h"

#include "common/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define LABEL_MAX 63

static bool is_name(const char *host)
{
    if (!text_made_of(host, TEXT_LOWER TEXT_DIGITS "-_."))
        return false;
    for (const char *label = host;; label++) {
        size_t len = strcspn(label, ".");
        if (len == 0 || len > LABEL_MAX || label[0] == '-')
            return false;
        /* A numeric last label is an address to some parsers, although libc refused it. */
        if (label[len] == '\0')
            return !text_made_of(label, TEXT_DIGITS) && !text_after(label, "0x");
        label += len;
    }
}

static void set_address(struct endpoint *endpoint, const struct in6_addr *address)
{
    endpoint->is_address = true;
    endpoint->address = *address;
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr[12], endpoint->host, sizeof(endpoint->host));
    else
        inet_ntop(AF_INET6, address, endpoint->host, sizeof(endpoint->host));
}

static int parse_host(char *host, struct endpoint *endpoint)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    size_t len = strlen(host);
    if (len > 2 && host[0] == '[' && host[len - 1] == ']') {
        host[len - 1] = '\0';
        if (inet_pton(AF_INET6, host + 1, &address) != 1)
            return -1;
        set_address(endpoint, &address);
        return 0;
    }

    if (len > 0 && host[len - 1] == '.')
        host[--len] = '\0';
    struct in_addr v4;
    if (text_made_of(host, TEXT_DIGITS "abcdefx.") && inet_aton(host, &v4)) {
        memcpy(&address.s6_addr[12], &v4, sizeof(v4));
        set_address(endpoint, &address);
        return 0;
    }
    return is_name(host) ? text_copy(endpoint->host, sizeof(endpoint->host), host, len) : -1;
}

int endpoint_parse(const char *text, size_t len, struct endpoint *endpoint)
{
    struct endpoint_text copy;
    struct endpoint parsed = {0};
    if (text_copy(copy.text, sizeof(copy.text), text, len) < 0)
        return -1;
    text_lower(copy.text);

    char *colon = strrchr(copy.text, ':');
    if (colon && !strchr(colon, ']')) {
        uint64_t port = 0;
        if (text_to_number(colon + 1, UINT16_MAX, &port) < 0 || port == 0)
            return -1;
        parsed.port = (uint16_t)port;
        *colon = '\0';
    }
    if (parse_host(copy.text, &parsed) < 0)
        return -1;
    *endpoint = parsed;
    return 0;
}

struct endpoint_text endpoint_format(const struct endpoint *endpoint, uint16_t implied_port)
{
    struct endpoint_text out;
    bool v6 = strchr(endpoint->host, ':');
    int len = snprintf(out.text, sizeof(out.text), "%s%s%s", v6 ? "[" : "", endpoint->host, v6 ? "]" : "");
    if (endpoint->port != 0 && endpoint->port != implied_port)
        (void)snprintf(out.text + len, sizeof(out.text) - (size_t)len, ":%u", endpoint->port);
    return out;
}

struct endpoint_text endpoint_format_pattern(const struct endpoint *endpoint)
{
    return endpoint_format(endpoint, endpoint->port == PORT_HTTP ? PORT_HTTP : PORT_HTTPS);
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return text_equal(a->host, b->host) && a->port == b->port;
}

int endpoint_pattern_parse(const char *text, struct endpoint *pattern)
{
    const char *domain = text_after(text, "*.");
    if (!domain)
        return endpoint_parse(text, strlen(text), pattern);

    struct endpoint parsed;
    if (endpoint_parse(domain, strlen(domain), &parsed) < 0 || parsed.is_address ||
        strlen(parsed.host) + 2 > HOST_MAX)
        return -1;
    *pattern = parsed;
    stpcpy(stpcpy(pattern->host, "*."), parsed.host);
    return 0;
}

bool endpoint_pattern_covers(const struct endpoint *pattern, const struct endpoint *inner)
{
    bool web_port = inner->port == PORT_HTTPS || inner->port == PORT_HTTP;
    if (pattern->port != inner->port && !(pattern->port == 0 && web_port))
        return false;
    if (pattern->host[0] == '*')
        return !inner->is_address && text_ends_with(inner->host, pattern->host + 1);
    return text_equal(pattern->host, inner->host);
}

int endpoint_from_url(const char *url, struct endpoint *endpoint, const char **path)
{
    const char *secure = text_after(url, "https://");
    const char *host = secure ? secure : text_after(url, "http://");
    if (!host || endpoint_parse(host, strcspn(host, "/"), endpoint) < 0)
        return -1;
    if (endpoint->port == 0)
        endpoint->port = secure ? PORT_HTTPS : PORT_HTTP;
    *path = host + strcspn(host, "/");
    return 0;
}
