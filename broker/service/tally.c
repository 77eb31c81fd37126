#include "broker/service/tally.h"

#include "common/policy/policy.h"

#include <arpa/inet.h>
#include <string.h>

#define IPV6_NETWORK_LEN 8

static struct digest network_of(const char *peer)
{
    struct in6_addr address;
    if (inet_pton(AF_INET6, peer, &address) == 1 && !IN6_IS_ADDR_V4MAPPED(&address))
        return digest_of(&address, IPV6_NETWORK_LEN);
    return digest_of_text(peer);
}

/*
 * /sts/exchange takes any audience. Whoever was sent a token for another service must not spend its owner's
 * count here.
 */
static struct digest sender_of(const struct request *request)
{
    const struct caller *caller = request->caller;
    if (!caller)
        return network_of(request->peer);
    AUTO_FREE char *audience = json_dumps(json_object_get(caller->claims, "aud"), JSON_ENCODE_ANY);
    AUTO_FREE char *name = xasprintf("%s\n%s\n%s", caller->issuer, caller->subject, audience ? audience : "");
    return digest_of_text(name);
}

int64_t tally_add(const struct request *request)
{
    struct store_limit limit = store_limit(request->service->store);
    int64_t count = counts_add(&request->service->tally, sender_of(request).hex, limit.per_ms);
    return count > limit.requests ? count - limit.requests : 0;
}

bool tally_is_spent(struct request *request)
{
    struct counts *tally = &request->service->tally;
    struct store_limit limit = store_limit(request->service->store);
    if (counts_get(tally, sender_of(request).hex, limit.per_ms) < limit.requests)
        return false;
    request->retry_after_s = counts_left_s(tally, limit.per_ms);
    return true;
}

void tally_add_unserved(struct service *service, const char *peer)
{
    /* Behind a proxy, everybody has its address. */
    if (!json_is_true(policy_get(service->policy, "service", "behind_proxy")))
        counts_add(&service->unserved, network_of(peer).hex, store_limit(service->store).per_ms);
}

bool tally_admits_peer(struct service *service, const char *peer)
{
    struct store_limit limit = store_limit(service->store);
    return counts_get(&service->unserved, network_of(peer).hex, limit.per_ms) < limit.handshakes;
}
