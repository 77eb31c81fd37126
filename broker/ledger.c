#include "broker/ledger.h"

#include "common/clock.h"
#include "common/endpoint.h"
#include "common/text.h"

#include <string.h>

#define NAMES_MAX 8
#define KINDS_MAX 32
#define STAMP_SIZE 192 /* What the log adds to a record's fields. */

static json_t *allowance_for(struct ledger *ledger, const char *event, const json_t *fields)
{
    if (!ledger->allowances)
        ledger->allowances = json_object();
    const char *what = text_equal(event, "deny") ? json_text_at(fields, "what") : NULL;
    AUTO_FREE char *kind = what && text_made_of(what, TEXT_LOWER "-") ? xasprintf("deny %.32s", what) : NULL;
    /* The gateway chooses the `what`, and is not trusted. */
    bool own = kind && (json_object_get(ledger->allowances, kind) ||
                        json_object_size(ledger->allowances) < KINDS_MAX);
    return json_object_made(ledger->allowances, own ? kind : event);
}

/* Returns the redacted fields, or NULL if they have no room. */
static json_t *admit(struct ledger *ledger, json_t *allowance, json_t *fields)
{
    if (json_number_at(allowance, "records") >= LEDGER_RECORDS_MAX ||
        json_number_at(allowance, "bytes") >= (int64_t)LEDGER_BYTES_MAX)
        return NULL;
    json_t *safe = fields ? redact_json(&ledger->redactor, fields) : json_object();
    json_number_add(allowance, "records", 1);
    json_number_add(allowance, "bytes", (int64_t)json_dumpb(safe, NULL, 0, JSON_COMPACT) + STAMP_SIZE);
    return safe;
}

int ledger_note(struct ledger *ledger, const char *event, json_t *fields, struct error *error)
{
    json_auto_t *given = fields;
    json_t *allowance = allowance_for(ledger, event, given);
    json_t *safe = admit(ledger, allowance, given);
    /* The gateway sums up the records that it had no room for. */
    int64_t count = json_number_at(given, "count");
    if (text_equal(json_text_at(given, "what"), "unrecorded") && count > 0 && count <= INT32_MAX)
        ledger->dropped += (size_t)count;
    if (safe)
        return audit_append(&ledger->audit, event, safe, AUDIT_WRITTEN, error);
    json_number_add(allowance, "dropped", 1);
    ledger->dropped++;
    return 0;
}

int ledger_require(struct ledger *ledger, const char *event, json_t *fields, enum audit_durability durability,
                   struct error *error)
{
    json_auto_t *given = fields;
    json_t *safe = admit(ledger, allowance_for(ledger, event, given), given);
    return safe ? audit_append(&ledger->audit, event, safe, durability, error)
                : fail(error, "this run has used up its share of the log; start a new run");
}

int ledger_lend(struct ledger *ledger, const char *secret, const json_t *parts, struct error *error)
{
    if (redactor_share(&ledger->redactor, secret) < 0 ||
        redactor_share(&ledger->redactor, json_text_or(parts, "SecretAccessKey", "")) < 0)
        return fail_errno(error, "cannot keep the credential out of the run's records");
    return 0;
}

void ledger_forget(struct ledger *ledger, const char *secret, const json_t *parts)
{
    redactor_withdraw(&ledger->redactor, secret);
    redactor_withdraw(&ledger->redactor, json_text_or(parts, "SecretAccessKey", ""));
}

void ledger_renew(struct ledger *ledger)
{
    json_auto_t *allowances = TAKE(ledger->allowances);
    const char *kind = NULL;
    json_t *allowance = NULL;
    json_object_foreach (allowances, kind, allowance) {
        struct error ignored;
        if (json_number_at(allowance, "dropped") > 0)
            (void)audit_append(&ledger->audit, "dropped",
                               json_pack("{ss sO ss}", "what", kind, "count",
                                         json_object_get(allowance, "dropped"), "reason",
                                         "the run used up its share of the log"),
                               AUDIT_WRITTEN, &ignored);
    }
}

static void remember(json_t **names, const char *name)
{
    if (!*names)
        *names = json_array();
    if (json_array_size(*names) < NAMES_MAX && strlen(name) <= sizeof(struct endpoint_text))
        json_list_add(*names, name);
}

static void remember_allowable(struct ledger *ledger, const char *target)
{
    struct endpoint endpoint;
    if (endpoint_parse(target, strlen(target), &endpoint) == 0)
        remember(&ledger->allowable, endpoint_format_pattern(&endpoint).text);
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
    if (!ledger->outlasting) {
        ledger->outlasting = json_object();
        ledger->clock_setting_ms = clock_setting_ms();
    }
    until -= clock_step_s(ledger->clock_setting_ms);
    if (until > json_number_at(ledger->outlasting, provider))
        json_object_set_new(ledger->outlasting, provider, json_integer(until));
}

static json_t *still_valid(const struct ledger *ledger)
{
    json_auto_t *times = json_object();
    const char *provider = NULL;
    json_t *until = NULL;
    json_object_foreach (ledger->outlasting, provider, until) {
        time_t end = json_integer_value(until) + clock_step_s(ledger->clock_setting_ms);
        if (end > time(NULL))
            json_object_set_new(times, provider, json_string(clock_format(end).text));
    }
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
    redactor_clear(&ledger->redactor);
    json_decref(TAKE(ledger->allowances));
    json_decref(TAKE(ledger->refused_names));
    json_decref(TAKE(ledger->allowable));
    json_decref(TAKE(ledger->outlasting));
}
