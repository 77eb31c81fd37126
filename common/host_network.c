#include "common/host_network.h"

#include "common/network.h"
#include "common/text.h"

#include <stdlib.h>

static const char *first_set(const char *const *names, const char **name)
{
    STRV_EACH (candidate, names) {
        const char *value = getenv(candidate);
        *name = candidate;
        if (value && value[0])
            return value;
    }
    return NULL;
}

int network_add_proxy(json_t *network, const json_t *section, const char *scheme, const char **source,
                      struct error *error)
{
    static const char *const secure[] = {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", NULL};
    static const char *const plain[] = {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY", NULL};
    const char *bypass = first_set((const char *const[]){"no_proxy", "NO_PROXY", NULL}, source);
    if (bypass)
        json_object_set_new(network, "no_proxy", json_printable(bypass));

    *source = "network.proxy";
    const char *url = json_text_at(section, "proxy");
    if (!url)
        url = first_set(text_equal(scheme, "https") ? secure : plain, source);
    if (!url || text_equal(url, "none"))
        return 0;
    struct endpoint proxy;
    const char *login = NULL;
    size_t len = 0;
    if (network_parse_proxy(url, &proxy, &login, &len) < 0 ||
        json_object_set_new(json_object_made(network, "proxy"), scheme, json_string(url)) < 0)
        return fail(error,
                    "%s is not a proxy that stint can use; set network.proxy to http://HOST:PORT, or to none",
                    *source);
    return 0;
}

json_t *network_for_host(const json_t *section, struct error *error)
{
    json_auto_t *network = json_pack("{sO* sO*}", "connect_to", json_object_get(section, "connect_to"),
                                     "ca_file", json_object_get(section, "ca_file"));
    const char *source = NULL;
    return network_add_proxy(network, section, "https", &source, error) < 0 ? NULL : TAKE(network);
}
