/* `stint explain` for a request's id: what the log knows of it, in words. */
#include "broker/service/service.h"
#include "broker/service/store/history.h"
#include "common/options.h"
#include "common/policy/policy.h"
#include "common/print.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static const struct command_help help = {
    .usage = "explain [--json] [--config FILE] REQUEST",
    .about =
        "Says why the service refused or granted a request. It reads the service's policy and its log.\n\n"
        "Example: stint explain --config /etc/stint/service.yaml req_5f2c9a7e01b34d6688c0e1f2",
    .options = (const struct option_spec[]){OPTION_CONFIG, OPTION_JSON, {0}},
};

static const struct {
    const char *key;
    const char *label;
} shown[] = {
    {"route", "route"},     {"peer", "from"},          {"forge", "forge"},
    {"repo", "repository"}, {"provider", "provider"},  {"permissions", "permissions"},
    {"rule", "rule"},       {"token_sha256", "token"}, {"reason", "why"},
    {"claims", "claims"},
};

static void show_field(const char *label, const json_t *value)
{
    AUTO_FREE char *dumped = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    const char *text = dumped ? dumped : json_string_value(value);
    if (text && text[0])
        command_print("  %s: %s", label, text);
}

static void show_record(const json_t *record)
{
    const char *event = json_text_or(record, "event", "");
    const json_t *requester = json_object_get(record, "requester");
    command_print("%s %s: %s", json_text_or(record, "time", ""), json_text_or(record, "request", ""),
                  text_equal(event, "deny")    ? "refused"
                  : text_equal(event, "issue") ? "granted"
                  : text_equal(event, "lend")  ? "granted, with a token that the caller had already"
                                               : event);
    show_field("caller", json_object_get(requester, "subject"));
    show_field("issuer", json_object_get(requester, "issuer"));
    for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
        show_field(shown[i].label, json_object_get(record, shown[i].key));
    JSON_EACH (miss, json_object_get(record, "misses"))
        command_print("  not %s: %s", json_text_or(miss, "rule", ""), json_text_or(miss, "why", ""));
}

static int explain(const json_t *options, const char *id, struct error *error)
{
    json_auto_t *policy = policy_load(option_value(options, "config"), error);
    json_auto_t *records = policy ? store_find_records(policy, id, error) : NULL;
    if (!records)
        return -1;
    if (json_array_size(records) == 0)
        return fail(
            error,
            "the log has no record of %s; name the service's policy with --config. Malformed requests, and "
            "refusals in a flood, are only counted",
            id);
    if (!json_flag_at(options, "json")) {
        JSON_EACH (record, records)
            show_record(record);
    } else {
        command_print_json(records);
    }
    return fflush(stdout) == 0 ? 0 : fail_errno(error, "cannot write the output");
}

int command_explain_request(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    if (!argv[0] || argv[1])
        options_misuse(&help, "name one request");
    struct error error;
    if (explain(options, argv[0], &error) == 0)
        return EXIT_SUCCESS;
    say("%s", error.text);
    return EXIT_FAILURE;
}
