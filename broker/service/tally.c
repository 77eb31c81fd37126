#include "broker/service/tally.h"

#include "common/clock.h"
#include "common/text.h"

#include <string.h>

#define SENDERS_MOST 16384

/* /sts/exchange takes any audience. Whoever was sent a token for another service must not spend its owner's
 * count here. */
static struct digest sender_of(const struct request *request)
{
    const struct caller *caller = request->caller;
    if (!caller)
        return digest_of(request->peer, strlen(request->peer));
    AUTO_FREE char *audience = json_dumps(json_object_get(caller->claims, "aud"), JSON_ENCODE_ANY);
    AUTO_FREE char *name = xasprintf("%s\n%s\n%s", caller->issuer, caller->subject, audience ? audience : "");
    return digest_of(name, strlen(name));
}

static struct tally *current(struct service *service)
{
    struct tally *tally = &service->tally;
    int64_t now = clock_elapsed_ms();
    if (!tally->counts || now - tally->since_ms >= store_limit(service->store).per_ms ||
        json_object_size(tally->counts) >= SENDERS_MOST) {
        tally_clear(tally);
        *tally = (struct tally){json_object(), now};
    }
    return tally;
}

int64_t tally_add(const struct request *request)
{
    struct tally *tally = current(request->service);
    struct digest sender = sender_of(request);
    int64_t count = json_number_at(tally->counts, sender.hex) + 1;
    json_object_set_new(tally->counts, sender.hex, json_integer(count));
    int64_t most = store_limit(request->service->store).requests;
    return count > most ? count - most : 0;
}

bool tally_is_spent(struct request *request)
{
    const struct tally *tally = current(request->service);
    struct store_limit limit = store_limit(request->service->store);
    if (json_number_at(tally->counts, sender_of(request).hex) < limit.requests)
        return false;
    request->retry_after_s = (tally->since_ms + limit.per_ms - clock_elapsed_ms() + MS_PER_S - 1) / MS_PER_S;
    return true;
}

void tally_clear(struct tally *tally)
{
    json_decref(TAKE(tally->counts));
}
