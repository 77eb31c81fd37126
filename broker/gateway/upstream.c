#include "broker/gateway/upstream.h"

#include "broker/gateway/http_write.h"
#include "common/network.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static void add_unescaped(struct buf *out, const char *text, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        char c = text[i];
        if (c == '%' && len - i > 2 && text_hex_byte(text + i + 1) >= 0) {
            c = (char)text_hex_byte(text + i + 1);
            i += 2;
        }
        buf_add_char(out, c);
    }
}

bool upstream_add_login(const struct route *route, struct http_head *request)
{
    struct endpoint proxy;
    const char *escaped = NULL;
    size_t len = 0;
    if (network_parse_proxy(route->proxy, &proxy, &escaped, &len) < 0 || len == 0)
        return false;

    AUTO_BUF struct buf login = BUF(SIZE_MAX);
    add_unescaped(&login, escaped, len);
    if (!memchr(escaped, ':', len))
        buf_add_char(&login, ':');
    return http_head_set_basic(request, "Proxy-Authorization", &login) == 0;
}

void upstream_write_connect(const struct route *route, struct evbuffer *output)
{
    struct endpoint_text target = endpoint_format(&route->target, 0);
    CLEANUP(http_head_clear) struct http_head request = {.method = HTTP_CONNECT, .keep_alive = true};
    request.target = xstrdup(target.text);
    (void)http_head_set(&request, "Host", target.text);
    (void)upstream_add_login(route, &request);
    http_write_request(output, &request);
}

void upstream_explain(const struct route *route, unsigned status, struct refusal *refusal)
{
    refusal_set(refusal, HTTP_STATUS_BAD_GATEWAY, "%s is allowed, but the upstream proxy answered %u.\n%s",
                endpoint_format(&route->target, 0).text, status,
                status == HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED
                    ? "It wants a login. The user can put one in network.proxy, or in the proxy variables "
                      "outside the sandbox."
                    : "If the host is to be reached without that proxy, the user can add it to NO_PROXY "
                      "outside the sandbox.");
}
