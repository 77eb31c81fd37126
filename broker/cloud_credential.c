/* The operations behind stint-credential. Each answers with the very text that its client expects. */
#include "broker/borrow.h"
#include "broker/operations.h"
#include "common/clock.h"
#include "common/policy/cloud_kind.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "common/wire.h"
#include "providers/encode.h"
#include "providers/issuer.h"

#include <stdlib.h>
#include <string.h>

#define AZURE_DEFAULT_SCOPE "/.default"

/* Who may answer one kind of client, and how. */
struct channel {
    const char *via;
    const char *const *types;
    /*
     * Optional: whether a loan covers the request's target. It sets `variant`, a string to be freed, where
     * the target has a credential of its own.
     */
    bool (*covers)(const json_t *loan, const char *target, char **variant);
    const char *listed_under;
    json_t *(*format)(const struct lease *lease, const char *target);
};

struct pending {
    struct client *client;
    const struct channel *channel;
    char *target;
};

static const json_t *settings_of(const json_t *brief, const json_t *loan)
{
    return policy_get(json_object_get(brief, "policy"), "providers", json_text_at(loan, "provider"));
}

static int find_loan(const json_t *brief, const struct channel *channel, const struct desk_request *request,
                     char **variant)
{
    const json_t *loans = json_object_get(brief, "loans");
    for (size_t i = 0; i < json_array_size(loans); i++) {
        const json_t *loan = json_array_get(loans, i);
        const json_t *settings = settings_of(brief, loan);
        if (text_in(provider_clients(settings), channel->types) &&
            (!request->provider || text_equal(request->provider, json_text_at(loan, "provider"))) &&
            (!request->client_id ||
             strcasecmp(request->client_id, json_text_or(settings, "client_id", "")) == 0) &&
            (!channel->covers || (request->target && channel->covers(loan, request->target, variant))))
            return (int)i;
    }
    return -1;
}

static void refuse(struct client *client, const struct channel *channel, const struct desk_request *request)
{
    struct error error;
    if (channel->covers)
        error_set(&error, "no grant of this run lists %.200s%s; a person can add it under %s in the policy",
                  request->target ? request->target : "that", request->client_id ? " for that client_id" : "",
                  channel->listed_under);
    else
        error_set(&error, "this run has no grant of that %s provider; a person can add one to the policy",
                  channel->types[0]);
    ledger_deny(&client->broker->ledger, json_pack("{ss ss so}", "what", "credential", "via", channel->via,
                                                   "reason", json_printable(error.text)));
    desk_refuse(client, error.text);
}

/* Takes over `value`. A string goes as it is. */
static void reply_with(struct client *client, json_t *value)
{
    json_auto_t *owned = value;
    AUTO_BUF struct buf body = BUF(WIRE_LINE_MAX);
    AUTO_BUF struct buf fields = BUF(WIRE_MESSAGE_MAX);
    if (json_is_string(owned))
        buf_add_text(&body, json_string_value(owned));
    else
        compact_json_add(&body, owned);
    wire_add(&fields, "body", buf_text(&body));
    fields.full = fields.full || body.full;
    desk_reply(client, &fields);
}

static void on_borrowed(void *data, const struct lease *lease, const char *refusal)
{
    AUTO_FREE struct pending *pending = data;
    AUTO_FREE char *target = pending->target;
    if (lease)
        reply_with(pending->client, pending->channel->format(lease, target));
    else
        desk_refuse(pending->client, refusal);
}

static void borrow(struct client *client, const struct desk_request *request, const struct channel *channel)
{
    struct broker *broker = client->broker;
    AUTO_FREE char *variant = NULL;
    int index = find_loan(broker->brief, channel, request, &variant);
    if (index < 0) {
        refuse(client, channel, request);
        return;
    }
    struct pending *pending = xcalloc(1, sizeof(*pending));
    *pending = (struct pending){client, channel, channel->covers ? xstrdup(request->target) : NULL};
    json_t *requester = json_pack("{ss sO si}", "via", channel->via, "user",
                                  json_object_get(broker->brief, "user"), "pid", (int)client->pid);
    (void)broker_borrow(broker, lender_variant(broker->lender, (size_t)index, variant), requester,
                        on_borrowed, pending);
}

static json_t *as_aws_process(const struct lease *lease, UNUSED const char *target)
{
    json_t *keys = json_pack("{si ss}", "Version", 1, "Expiration", clock_format(lease->expires_at).text);
    json_object_update(keys, lease->credential.parts);
    return keys;
}

void cloud_aws_process(struct client *client, const struct desk_request *request)
{
    static const char *const types[] = {"aws", NULL};
    static const struct channel channel = {"credential-process", types, .format = as_aws_process};
    borrow(client, request, &channel);
}

static json_t *as_aws_container(const struct lease *lease, UNUSED const char *target)
{
    const json_t *keys = lease->credential.parts;
    return json_pack("{ss ss ss ss}", "AccessKeyId", json_text_at(keys, "AccessKeyId"), "SecretAccessKey",
                     json_text_at(keys, "SecretAccessKey"), "Token", json_text_at(keys, "SessionToken"),
                     "Expiration", clock_format(lease->expires_at).text);
}

void cloud_aws_container(struct client *client, const struct desk_request *request)
{
    static const char *const types[] = {"aws", NULL};
    static const struct channel channel = {"container-endpoint", types, .format = as_aws_container};
    borrow(client, request, &channel);
}

static json_t *as_gcp_token(const struct lease *lease, UNUSED const char *target)
{
    return json_pack("{ss sI ss}", "access_token", lease->credential.secret.data, "expires_in",
                     (json_int_t)((lease->end_ms - clock_elapsed_ms()) / MS_PER_S), "token_type", "Bearer");
}

static const char *const gcp_type[] = {"gcp", NULL};
static const struct channel metadata_channel = {"metadata-endpoint", gcp_type, .format = as_gcp_token};

void cloud_gcp_token(struct client *client, const struct desk_request *request)
{
    borrow(client, request, &metadata_channel);
}

/* What a metadata server tells of its account. None of it needs a token. */
void cloud_gcp_account(struct client *client, const struct desk_request *request)
{
    const json_t *brief = client->broker->brief;
    int index = find_loan(brief, &metadata_channel, request, NULL);
    if (index < 0) {
        refuse(client, &metadata_channel, request);
        return;
    }
    struct mint_request facts = {.loan = json_array_get(json_object_get(brief, "loans"), (size_t)index),
                                 .run = json_text_at(brief, "run"),
                                 .user = json_text_at(brief, "user")};
    const json_t *settings = settings_of(brief, facts.loan);
    struct error error;
    json_auto_t *filled = filled_in(settings, (const char *const[]){"service_account", NULL}, &facts, &error);
    if (!filled) {
        desk_refuse(client, error.text);
        return;
    }
    const char *email = json_text_at(filled, "service_account");
    json_auto_t *account = json_pack("{s[s] ss sO}", "aliases", "default", "email", email, "scopes",
                                     json_object_get(facts.loan, "scopes"));
    AUTO_BUF struct buf body = BUF(WIRE_MESSAGE_MAX);
    AUTO_BUF struct buf fields = BUF(WIRE_MESSAGE_MAX);
    compact_json_add(&body, account);
    wire_add(&fields, "body", buf_text(&body));
    wire_add(&fields, "email", email);
    wire_add(&fields, "project", json_text_at(settings, "project"));
    wire_add(&fields, "project_number", json_text_or(settings, "project_number", "0"));
    desk_reply(client, &fields);
}

/* Clients differ in whether a resource ends with a slash. */
static size_t resource_len(const char *resource)
{
    size_t len =
        strlen(resource) - (text_ends_with(resource, AZURE_DEFAULT_SCOPE) ? strlen(AZURE_DEFAULT_SCOPE) : 0);
    return len - (len > 0 && resource[len - 1] == '/');
}

static bool covers_resource(const json_t *loan, const char *target, char **variant)
{
    JSON_EACH (resource, json_object_get(loan, "resources")) {
        const char *listed = json_string_value(resource);
        if (resource_len(listed) == resource_len(target) &&
            strncmp(listed, target, resource_len(listed)) == 0) {
            *variant = xstrdup(listed);
            return true;
        }
    }
    return false;
}

static json_t *as_azure_token(const struct lease *lease, const char *target)
{
    return json_pack("{ss so ss ss}", "access_token", lease->credential.secret.data, "expires_on",
                     json_sprintf("%lld", (long long)lease->expires_at), "resource", target, "token_type",
                     "Bearer");
}

void cloud_azure_token(struct client *client, const struct desk_request *request)
{
    static const char *const types[] = {"azure", NULL};
    static const struct channel channel = {"identity-endpoint", types, covers_resource, "resources",
                                           as_azure_token};
    borrow(client, request, &channel);
}

/* AWS makes a login for each registry and cluster. Google's take the account's own token. */
static char *own_variant(const json_t *loan, const char *kind, const char *target)
{
    return json_object_get(loan, "variants") ? xasprintf("%s%s", kind, target) : NULL;
}

static bool covers_registry(const json_t *loan, const char *target, char **variant)
{
    if (!json_list_has(json_object_get(loan, "registries"), target))
        return false;
    *variant = own_variant(loan, VARIANT_REGISTRY, target);
    return true;
}

static json_t *as_docker_login(const struct lease *lease, const char *target)
{
    return json_pack("{ss ss ss}", "ServerURL", target, "Username", lease->credential.username, "Secret",
                     lease->credential.secret.data);
}

static const char *const container_clouds[] = {"aws", "gcp", NULL};

void cloud_docker_get(struct client *client, const struct desk_request *request)
{
    static const struct channel channel = {"docker-credential", container_clouds, covers_registry,
                                           "registries", as_docker_login};
    borrow(client, request, &channel);
}

static bool covers_cluster(const json_t *loan, const char *target, char **variant)
{
    if (!json_object_get(json_object_get(loan, "clusters"), target))
        return false;
    *variant = own_variant(loan, VARIANT_CLUSTER, target);
    return true;
}

static json_t *as_exec_credential(const struct lease *lease, UNUSED const char *target)
{
    /* kubectl uses a token up to its last second, so it is told to come back when the next is due. */
    time_t renew_at = lease->expires_at - (lease->end_ms - lease->lend_until_ms) / MS_PER_S;
    return json_pack("{ss ss s{ss ss}}", "apiVersion", "client.authentication.k8s.io/v1", "kind",
                     "ExecCredential", "status", "token", lease->credential.secret.data,
                     "expirationTimestamp", clock_format(renew_at).text);
}

void cloud_kubectl_get(struct client *client, const struct desk_request *request)
{
    static const struct channel channel = {"kubectl", container_clouds, covers_cluster, "clusters",
                                           as_exec_credential};
    borrow(client, request, &channel);
}

/* The token, after the milliseconds until the next one is due, for whoever keeps it in a file. */
static json_t *as_timed_token(const struct lease *lease, UNUSED const char *target)
{
    int64_t due_ms = lease->lend_until_ms - clock_elapsed_ms();
    return json_sprintf("%lld %s", (long long)(due_ms > 0 ? due_ms : 0), lease->credential.secret.data);
}

void cloud_oidc_get(struct client *client, const struct desk_request *request)
{
    static const char *const types[] = {"oidc", NULL};
    static const struct channel channel = {"identity-token", types, .format = as_timed_token};
    borrow(client, request, &channel);
}
