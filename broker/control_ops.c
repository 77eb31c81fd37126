#include "broker/control_ops.h"

#include "broker/peer.h"
#include "common/text.h"
#include "common/wire.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define LEASES_LISTED 100

/* Takes over `body`. */
static void reply_with(struct client *client, json_t *body)
{
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    AUTO_BUF struct buf fields = BUF(WIRE_MESSAGE_MAX);
    wire_add(&fields, "body", text);
    json_decref(body);
    desk_reply(client, &fields);
}

/* No sandbox has this socket in its tree. Should one get at it all the same, it still has no say. */
static bool admit_person(struct client *client)
{
    if (peer_is_outside(client->pid))
        return true;
    desk_refuse(client,
                "requests are not shown or answered in a sandbox or a container; use a terminal outside");
    return false;
}

void control_status(struct client *client, UNUSED const struct desk_request *request)
{
    const struct broker *broker = client->broker;
    json_t *status = approvals_status(broker->approvals);
    json_t *leases = lender_leases(broker->lender);
    size_t count = json_array_size(leases);
    while (json_array_size(leases) > LEASES_LISTED)
        json_array_remove(leases, LEASES_LISTED);
    json_object_update_new(status, json_pack("{so sI}", "leases", leases, "lease_count", (json_int_t)count));
    json_object_update_new(status, ledger_summary(&broker->ledger));
    reply_with(client, status);
}

void control_show(struct client *client, const struct desk_request *request)
{
    const json_t *shown = approvals_show(client->broker->approvals, request->target);
    if (!admit_person(client))
        return;
    reply_with(client, shown ? json_deep_copy(shown) : json_object());
}

void control_answer(struct client *client, const struct desk_request *request)
{
    AUTO_BUF struct buf text = BUF(WIRE_BYTES_MAX);
    struct answer answer = {.by = "terminal"};
    struct error error = {"the answer is too long"};
    if (!admit_person(client))
        return;
    if (wire_bytes(request->payload, &text) < 0 || answer_parse(buf_text(&text), &answer, &error) < 0 ||
        approvals_answer(client->broker->approvals, request->target, &answer, &error) < 0)
        desk_refuse(client, error.text);
    else
        desk_reply(client, NULL);
}

void control_forget(struct client *client, UNUSED const struct desk_request *request)
{
    struct error error;
    if (!admit_person(client))
        return;
    if (approvals_forget(client->broker->approvals, &error) < 0)
        desk_refuse(client, error.text);
    else
        desk_reply(client, NULL);
}

static void on_halted(void *client)
{
    if (client)
        control_status(client, NULL);
}

void control_revoke(struct gateway_host *gateway, struct client *client)
{
    struct broker *broker = gateway->broker;
    broker->revoked = true;
    approvals_close(broker->approvals, "revoke");
    gateway_host_renew(gateway);
    lender_halt(broker->lender, "user", on_halted, client);
}
