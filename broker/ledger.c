#include "broker/ledger.h"

#include "common/clock.h"
#include "common/endpoint.h"

#include <string.h>

#define NAMES_MAX 8

int ledger_note(struct ledger *ledger, const char *event, json_t *fields, struct error *error)
{
    if (ledger->sandbox_records++ < LEDGER_SANDBOX_RECORDS_MAX)
        return audit_append(&ledger->audit, event, fields, AUDIT_WRITTEN, error);
    json_decref(fields);
    ledger->dropped++;
    return 0;
}

static void remember(json_t **names, const char *name)
{
    if (!*names)
        *names = json_array();
    if (json_array_size(*names) < NAMES_MAX && strlen(name) <= sizeof(struct endpoint_text))
        json_list_add(*names, name);
}

/* The target as `stint allow` takes it, which for the web's ports is the host alone. */
static void remember_allowable(struct ledger *ledger, const char *target)
{
    struct endpoint endpoint;
    if (endpoint_parse(target, strlen(target), &endpoint) == 0)
        remember(&ledger->allowable,
                 endpoint_format(&endpoint, endpoint.port == PORT_HTTP ? PORT_HTTP : PORT_HTTPS).text);
}

void ledger_deny(struct ledger *ledger, json_t *fields)
{
    const char *name = json_text_or(fields, "target", json_text_at(fields, "repo"));
    /* The gateway sums up the refusals that it had no room to record one by one. */
    int64_t count = json_number_at(fields, "count");
    ledger->refused += count > 0 && count <= INT32_MAX ? (size_t)count : 1;
    if (name)
        remember(&ledger->refused_names, name);
    if (name && json_flag_at(fields, "allowable"))
        remember_allowable(ledger, name);

    /* The refusal stands whether or not it could be recorded. */
    struct error error;
    if (ledger_note(ledger, "deny", fields, &error) < 0)
        ledger->dropped++;
}

void ledger_outlasting(struct ledger *ledger, const char *provider, int64_t until)
{
    if (!ledger->outlasting)
        ledger->outlasting = json_object();
    if (until > json_number_at(ledger->outlasting, provider))
        json_object_set_new(ledger->outlasting, provider, json_integer(until));
}

static json_t *still_valid(const struct ledger *ledger)
{
    json_auto_t *times = json_object();
    const char *provider = NULL;
    json_t *until = NULL;
    json_object_foreach (ledger->outlasting, provider, until)
        if (json_integer_value(until) > time(NULL))
            json_object_set_new(times, provider, json_string(clock_format(json_integer_value(until)).text));
    return json_object_size(times) > 0 ? TAKE(times) : NULL;
}

json_t *ledger_summary(const struct ledger *ledger)
{
    return json_pack("{sI sI sI sI sO* sO* so*}", "issued", (json_int_t)ledger->issued, "revoked",
                     (json_int_t)ledger->revoked, "refused", (json_int_t)ledger->refused, "dropped",
                     (json_int_t)ledger->dropped, "refused_names", ledger->refused_names, "allowable",
                     ledger->allowable, "still_valid", still_valid(ledger));
}

void ledger_clear(struct ledger *ledger)
{
    json_decref(TAKE(ledger->refused_names));
    json_decref(TAKE(ledger->allowable));
    json_decref(TAKE(ledger->outlasting));
}
