/* The gateway's questions, from its `ask` until the verdict or its `withdraw`. */
#include "broker/gateway_host.h"
#include "broker/gateway_question.h"
#include "common/network.h"
#include "common/text.h"

#include <stdlib.h>

struct asking {
    LIST_ENTRY(asking) link;
    struct gateway_host *host;
    json_int_t id;
    char *target; /* Of a connection. */
};

static void asking_free(struct asking *asking)
{
    LIST_REMOVE(asking, link);
    free(asking->target);
    free(asking);
}

static void on_answered(void *data, const struct verdict *verdict)
{
    struct asking *asking = data;
    struct gateway_host *host = asking->host;
    if (verdict->yes && asking->target) {
        if (!host->approved)
            host->approved = json_object();
        json_object_set_new(host->approved, asking->target, json_true());
    }
    link_send(host->link,
              json_pack("{sI ss* ss*}", "id", asking->id, "approval", verdict->id, "error", verdict->why));
    asking_free(asking);
}

void gateway_ask(struct gateway_host *host, json_t *request)
{
    json_int_t id = json_number_at(request, "id");
    json_t *question = gateway_question(host->broker->brief, &host->broker->ledger.redactor, request);
    if (!question) {
        link_send(host->link,
                  json_pack("{sI ss}", "id", id, "error", "the policy has nobody asked about that"));
        return;
    }
    struct asking *asking = xcalloc(1, sizeof(*asking));
    *asking = (struct asking){.host = host, .id = id};
    if (text_equal(json_text_at(request, "what"), "connect"))
        asking->target = xstrdup(json_text_at(request, "target"));
    LIST_INSERT_HEAD(&host->askings, asking, link);
    if (approvals_ask(host->broker->approvals, question, on_answered, asking))
        link_send(host->link, json_pack("{sI sb}", "id", id, "waiting", true));
}

void gateway_withdraw(struct gateway_host *host, json_t *request)
{
    for (struct asking *asking = LIST_FIRST(&host->askings), *next = NULL; asking; asking = next) {
        next = LIST_NEXT(asking, link);
        if (!request || asking->id == json_number_at(request, "asked")) {
            approvals_withdraw(host->broker->approvals, asking);
            link_send(host->link, json_pack("{sI ss}", "id", asking->id, "error", "the client has gone"));
            asking_free(asking);
        }
    }
}

bool gateway_may_reach(const struct gateway_host *host, const struct endpoint *target)
{
    const json_t *network = json_object_get(host->broker->brief, "network");
    return network_allowed_by(network, target) &&
           (!network_asks(network, target) ||
            json_object_get(host->approved, endpoint_format(target, 0).text));
}
