/* Everything that the gateway may ask of the broker. */
#include "broker/borrow.h"
#include "broker/branches.h"
#include "broker/gateway_host.h"
#include "broker/signer.h"
#include "broker/worker.h"
#include "common/network.h"
#include "common/text.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#define LOOKUPS_MAX 256
#define ADDRESSES_MAX 16

/* Takes over `fields`. */
static void reply(struct gateway_host *host, const json_t *request, json_t *fields)
{
    if (json_object_set(fields, "id", json_object_get(request, "id")) == 0)
        link_send(host->link, fields);
    else
        json_decref(fields);
}

static void refuse(struct gateway_host *host, const json_t *request, const char *reason)
{
    reply(host, request, json_pack("{so}", "error", json_printable(reason)));
}

struct lookup {
    struct gateway_host *host;
    unsigned generation; /* Of the gateway that asked. */
    json_t *request;
    struct endpoint target;
    struct addrinfo *found;
    int result;
};

static void lookup_blocking(void *data)
{
    struct lookup *lookup = data;
    lookup->result = getaddrinfo(lookup->target.host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                                 &lookup->found);
}

static void on_looked_up(void *data)
{
    AUTO_FREE struct lookup *lookup = data;
    json_auto_t *request = lookup->request;
    json_auto_t *addresses = json_array();
    for (const struct addrinfo *at = lookup->found; at && json_array_size(addresses) < ADDRESSES_MAX;
         at = at->ai_next) {
        char text[NI_MAXHOST];
        if (getnameinfo(at->ai_addr, at->ai_addrlen, text, sizeof(text), NULL, 0, NI_NUMERICHOST) == 0)
            json_array_append_new(addresses, json_sprintf(at->ai_family == AF_INET6 ? "[%s]" : "%s", text));
    }
    if (lookup->found)
        freeaddrinfo(lookup->found);
    lookup->host->lookups--;
    if (lookup->generation != lookup->host->starts)
        return;
    if (lookup->result == 0)
        reply(lookup->host, request, json_pack("{sO}", "addresses", addresses));
    else
        refuse(lookup->host, request, gai_strerror(lookup->result));
}

/* The resolver is a way out too, so it hears only of names that the policy holds. */
static bool may_resolve(const struct gateway_host *host, const struct endpoint *target)
{
    const json_t *network = json_object_get(host->broker->brief, "network");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (json_object_get(network, "connect_to"), key, value)
        if (text_equal(json_string_value(value), endpoint_format(target, 0).text))
            return true;
    json_object_foreach (json_object_get(network, "proxy"), key, value) {
        struct endpoint proxy;
        const char *login = NULL;
        size_t len = 0;
        if (network_parse_proxy(json_string_value(value), &proxy, &login, &len) == 0 &&
            text_equal(proxy.host, target->host))
            return true;
    }
    return gateway_may_reach(host, target);
}

static void resolve(struct gateway_host *host, json_t *request)
{
    AUTO_FREE char *text =
        xasprintf("%s:%lld", json_text_or(request, "host", ""), (long long)json_number_at(request, "port"));
    AUTO_FREE struct lookup *lookup = xcalloc(1, sizeof(*lookup));
    *lookup = (struct lookup){.host = host, .generation = host->starts, .request = request};
    struct error error;
    if (endpoint_parse(text, strlen(text), &lookup->target) < 0 || !may_resolve(host, &lookup->target)) {
        refuse(host, request, "the policy does not allow that host");
    } else if (host->lookups >= LOOKUPS_MAX) {
        refuse(host, request, "too many names are being looked up at once");
    } else if (worker_run(host->broker->base, lookup_blocking, on_looked_up, lookup, &error) < 0) {
        refuse(host, request, error.text);
    } else {
        json_incref(TAKE(lookup)->request);
        host->lookups++;
    }
}

static void record(struct gateway_host *host, json_t *request)
{
    static const char *const events[] = {"egress", "api", NULL};
    const char *event = json_text_at(request, "event");
    json_t *fields = json_object_get(request, "fields");
    struct error error = {"the gateway cannot record that"};
    int r = 0;
    if (json_is_object(fields) && text_equal(event, "deny"))
        ledger_deny(&host->broker->ledger, json_incref(fields));
    else if (json_is_object(fields) && text_in(event, events))
        r = ledger_note(&host->broker->ledger, event, json_incref(fields), &error);
    else
        r = -1;
    if (r < 0)
        refuse(host, request, error.text);
    else
        reply(host, request, json_object());
}

/* Unlike other records, these are never dropped: what cannot be recorded does not happen. */
static void record_writes(struct gateway_host *host, json_t *request)
{
    static const char *const events[] = {"push", "api", NULL};
    struct ledger *ledger = &host->broker->ledger;
    const char *event = json_text_at(request, "event");
    json_t *records = json_object_get(request, "records");
    struct error error = {"the gateway cannot record that"};
    bool recorded = text_in(event, events);
    JSON_EACH (fields, records)
        recorded = recorded && json_is_object(fields) &&
                   ledger_require(ledger, event, json_incref(fields), AUDIT_WRITTEN, &error) == 0;
    if (recorded)
        reply(host, request, json_object());
    else
        refuse(host, request, error.text);
}

static void certify(struct gateway_host *host, json_t *request)
{
    const json_t *network = json_object_get(host->broker->brief, "network");
    const char *text = json_text_or(request, "target", "");
    struct endpoint target;
    struct error error = {"the gateway asked for a certificate for a host that this run does not judge"};
    bool judged = endpoint_parse(text, strlen(text), &target) == 0 && gateway_may_reach(host, &target) &&
                  network_judges(network, &target);
    json_t *pem = judged ? signer_issue(json_text_or(network, "authority", ""), &target, &error) : NULL;
    if (pem) {
        reply(host, request, pem);
        return;
    }
    /* Its client sees only a reset. */
    say("%s", error.text);
    refuse(host, request, error.text);
}

/* The loan that a request names, if the gateway delivers it. Otherwise this refuses the request. */
static const json_t *named_loan(struct gateway_host *host, const json_t *request)
{
    const json_t *loan = json_array_get(json_object_get(host->broker->brief, "loans"),
                                        (size_t)json_number_at(request, "loan"));
    if (json_text_at(loan, "stand_in"))
        return loan;
    refuse(host, request, "the gateway delivers no such loan");
    return NULL;
}

static size_t slot_for(const json_t *loan, const json_t *request)
{
    bool reads = !json_flag_at(request, "write") && json_object_get(loan, "reader");
    return (size_t)(reads ? json_number_at(loan, "reader") : json_number_at(request, "loan"));
}

struct borrowing {
    struct gateway_host *host;
    unsigned generation;
    json_t *request;
};

static void on_borrowed(void *data, const struct lease *lease, const char *refusal)
{
    AUTO_FREE struct borrowing *borrowing = data;
    json_auto_t *request = borrowing->request;
    if (borrowing->generation != borrowing->host->starts)
        return;
    json_t *fields = lease ? json_pack("{ss ss*}", "secret", lease->credential.secret.data, "username",
                                       lease->credential.username)
                           : NULL;
    json_t *rules = fields ? json_object_get(lease->credential.details, "rules") : NULL;
    if (rules)
        json_object_update_new(fields,
                               json_pack("{sO sI sI}", "rules", rules, "born_ms", (json_int_t)lease->born_ms,
                                         "lent_until_ms", (json_int_t)lease->lend_until_ms));
    if (fields)
        reply(borrowing->host, request, fields);
    else
        refuse(borrowing->host, request, lease ? "the secret is not UTF-8 text; replace it" : refusal);
}

static void borrow(struct gateway_host *host, json_t *request)
{
    const json_t *loan = named_loan(host, request);
    if (!loan)
        return;
    struct borrowing *borrowing = xcalloc(1, sizeof(*borrowing));
    *borrowing =
        (struct borrowing){.host = host, .generation = host->starts, .request = json_incref(request)};
    bool waits = broker_borrow(
        host->broker, slot_for(loan, request),
        json_pack("{ss sO}", "via", "gateway", "user", json_object_get(host->broker->brief, "user")),
        on_borrowed, borrowing);
    if (waits)
        reply(host, request, json_pack("{sb}", "waiting", true));
}

static void rejected(struct gateway_host *host, json_t *request)
{
    const json_t *loan = named_loan(host, request);
    if (loan)
        lender_rejected(host->broker->lender, slot_for(loan, request), json_text_or(request, "secret", ""));
}

static void owned(struct gateway_host *host, json_t *request)
{
    const json_t *loan = named_loan(host, request);
    struct error error;
    json_t *refs = loan ? branches_owned(json_text_at(host->broker->brief, "state"), loan,
                                         json_object_get(request, "refs"), &error)
                        : NULL;
    if (refs)
        reply(host, request, json_pack("{so}", "owned", refs));
    else if (loan)
        refuse(host, request, error.text);
}

static void pushed(struct gateway_host *host, json_t *request)
{
    const json_t *loan = named_loan(host, request);
    struct error error;
    if (loan && branches_pushed(json_text_at(host->broker->brief, "state"), loan,
                                json_object_get(request, "updates"), &error) < 0)
        say("%s; the branches just pushed cannot be rewritten from here", error.text);
}

static const struct {
    const char *name;
    void (*handle)(struct gateway_host *host, json_t *request);
} operations[] = {
    {"resolve", resolve},
    {"record", record},
    {"record_writes", record_writes},
    {"certify", certify},
    {"borrow", borrow},
    {"rejected", rejected},
    {"owned", owned},
    {"pushed", pushed},
    {"ask", gateway_ask},
    {"withdraw", gateway_withdraw},
};

void gateway_answer(struct gateway_host *host, json_t *message)
{
    for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
        if (text_equal(operations[i].name, json_text_at(message, "op"))) {
            operations[i].handle(host, message);
            return;
        }
    }
    refuse(host, message, "unknown operation");
}
