#include "broker/service/setup.h"

#include "broker/service/metrics.h"
#include "broker/service/oidc/verifier.h"
#include "broker/service/store/store.h"
#include "broker/service/tls_server.h"
#include "common/host_network.h"
#include "common/policy/kind.h"
#include "common/policy/policy.h"
#include "common/policy/service.h"
#include "common/secret_ref.h"

int64_t service_number(const struct service *service, const char *key)
{
    return json_integer_value(policy_get(service->policy, "service", key));
}

static int check_secrets(const json_t *settings, struct error *error)
{
    const struct provider_kind *kind = provider_kind_of(settings);
    const char *key = NULL;
    json_t *place = NULL;
    json_object_foreach (json_object_get(settings, "secrets"), key, place) {
        const char *reference = json_text_or(settings, key, "");
        AUTO_BUF struct buf secret = BUF(SECRET_MAX);
        if (secret_ref_is_local(reference) &&
            (secret_read_local(reference, &secret, error) < 0 ||
             (kind->check_secret && kind->check_secret(&secret, error) < 0)))
            return fail(error, "%s: %s", json_string_value(place), error->text);
    }
    return 0;
}

/* Most providers read their secrets when they mint, which is too late to keep the old settings. */
static int check_served_providers(const json_t *policy, struct error *error)
{
    json_auto_t *checked = json_object();
    JSON_EACH (grant, json_object_get(policy, "grants")) {
        const char *name = json_text_at(grant, "provider");
        if (!json_object_get(grant, "who") || json_object_get(checked, name))
            continue;
        if (check_secrets(policy_get(policy, "providers", name), error) < 0)
            return -1;
        json_object_set_new(checked, name, json_true());
    }
    return 0;
}

int setup_read(struct setup *setup, const char *config, struct error *error)
{
    setup->policy = policy_load(config, error);
    if (!setup->policy || service_check(setup->policy, error) < 0 ||
        check_served_providers(setup->policy, error) < 0)
        return -1;
    json_t *network = network_for_host(json_object_get(setup->policy, "network"), error);
    if (json_object_set_new(setup->policy, "network", network) < 0)
        return -1;
    json_t *section = json_object_get(setup->policy, "service");
    const json_t *tls = json_object_get(section, "tls");
    setup->tls = tls ? tls_server_new(tls, error) : NULL;
    if (tls && !setup->tls)
        return -1;
    setup->verifier = verifier_new(section, network, error);
    setup->store = setup->verifier ? store_prepare(setup->policy, error) : NULL;
    return setup->store ? 0 : -1;
}

static int check_unchanged(const struct setup *setup, const struct service *service, struct error *error)
{
    static const char *const fixed[][2] = {{"service", "listen"},
                                           {"service", "database"},
                                           {"service", "state"},
                                           {"network", "ca_file"},
                                           {"audit", "path"}};
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
        const json_t *old = policy_get(service->policy, fixed[i][0], fixed[i][1]);
        const json_t *new = policy_get(setup->policy, fixed[i][0], fixed[i][1]);
        if (old != new && !json_equal(old, new))
            return fail(error, "%s.%s has changed, and that takes a restart", fixed[i][0], fixed[i][1]);
    }
    return !setup->tls == !service->tls ? 0 : fail(error, "adding or removing service.tls takes a restart");
}

static int apply_store(struct setup *setup, struct service *service, struct error *error)
{
    if (!service->store) {
        service->store = store_open(service->base, TAKE(setup->store), error);
        return service->store ? 0 : -1;
    }
    if (check_unchanged(setup, service, error) < 0)
        return -1;
    store_reload(service->store, TAKE(setup->store));
    return 0;
}

int setup_apply(struct setup *setup, struct service *service, struct error *error)
{
    if (apply_store(setup, service, error) < 0)
        return -1;
    struct setup old = {.policy = service->policy, .verifier = service->verifier, .tls = service->tls};
    service->policy = setup->policy;
    service->network = json_object_get(setup->policy, "network");
    service->verifier = setup->verifier;
    service->tls = setup->tls;
    service->reloads++;
    service->metrics->certificate_expires_at = service->tls ? tls_server_expiry(service->tls) : 0;
    *setup = old;
    return 0;
}

void setup_clear(struct setup *setup)
{
    if (setup->store)
        store_setup_free(setup->store);
    verifier_free(setup->verifier);
    SSL_CTX_free(setup->tls);
    json_decref(setup->policy);
    *setup = (struct setup){0};
}
