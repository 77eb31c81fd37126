#include "providers/provider.h"

#include "common/policy/kind.h"
#include "common/source_ref.h"
#include "providers/allocators.h"
#include "providers/secret.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

int providers_setup(struct error *error)
{
    /* libcurl would write the keys of every TLS session there. */
    unsetenv("SSLKEYLOGFILE");
    openssl_use_allocators();
    if (curl_global_init_mem(CURL_GLOBAL_DEFAULT, xmalloc, free_wiped, realloc_wiped, xstrdup, xcalloc) !=
        CURLE_OK)
        return fail(error, "cannot start libcurl; check its installation");
    return 0;
}

static const struct provider_ops *ops_for(const json_t *settings)
{
    if (provider_is_remote(settings) && !json_object_get(settings, "forge"))
        return &remote_cloud_ops;
    for (size_t i = 0; provider_kinds[i]; i++)
        if (provider_kinds[i] == provider_kind_of(settings))
            return provider_calls[i];
    abort(); /* The policy admits only types that have a row. */
}

struct provider *provider_new(const char *name, const json_t *settings, const json_t *network)
{
    struct provider *provider = xcalloc(1, sizeof(*provider));
    *provider =
        (struct provider){.name = name, .settings = settings, .network = network, .ops = ops_for(settings)};
    pthread_mutex_init(&provider->lock, NULL);
    return provider;
}

void provider_free(struct provider *provider)
{
    if (provider && provider->state)
        provider->ops->free_state(provider->state);
    free(provider);
}

int provider_blame(const struct provider *provider, const char *key, struct error *error)
{
    return fail(error, "%s: %s", json_text_or(json_object_get(provider->settings, "secrets"), key, key),
                error->text);
}

int provider_secret(const struct provider *provider, const char *key, struct buf *secret, struct error *error)
{
    return secret_read(json_text_or(provider->settings, key, ""), secret, error) < 0
               ? provider_blame(provider, key, error)
               : 0;
}

int provider_token(const struct provider *provider, const char *key, struct buf *token, struct error *error)
{
    const char *reference = ref_innermost(json_text_or(provider->settings, key, ""));
    return secret_read_token(reference, token, error) < 0 ? provider_blame(provider, key, error) : 0;
}

void credential_clear(struct credential *credential)
{
    buf_clear(&credential->secret);
    json_decref(TAKE(credential->details));
    json_decref(TAKE(credential->parts));
}
