#include "broker/admin/command.h"

#include "broker/admin/show.h"
#include "broker/service/store/history.h"
#include "common/host_network.h"
#include "common/options.h"
#include "common/policy/kind.h"
#include "common/policy/policy.h"
#include "common/print.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/remote.h"

#include <stdlib.h>

#define PAGES_MOST 10000

static const struct command_help help = {
    .usage = "admin ACTION [OPTIONS]",
    .about = "Operates the token service that a remote provider names, as one of its service.operators.\n\n"
             "  status                  whether it is frozen, and how much it holds\n"
             "  leases, revoke          by --caller, --issuer, --repo or --token; revoke also takes --all\n"
             "  block, unblock, blocks  by --caller or --repo; a block also revokes\n"
             "  freeze, thaw            stop all issuance, and resume it\n"
             "  approvals, approve ID, deny ID\n"
             "  export                  print its log; this one needs the service's own policy\n\n"
             "Examples: stint admin block --caller alice --reason \"laptop lost\"\n"
             "          stint admin export --config /etc/stint/service.yaml | stint log verify -",
    .options =
        (const struct option_spec[]){
            {"caller", "SUBJECT", "a caller's subject, whole"},
            {"issuer", "URL", "only callers from this issuer"},
            {"repo", "[HOST/]OWNER/NAME", "a repository; a part may hold *"},
            {"token", "SHA256", "a token's hash, or its first 8 digits or more"},
            {"all", NULL, "every lease"},
            {"reason", "TEXT", "for the record"},
            {"after", "SEQ", "export only the records after this one"},
            {"provider", "NAME", "the remote provider, if the policy names several services"},
            OPTION_JSON,
            OPTION_CONFIG,
            {0},
        },
};

static const struct action {
    const char *name;
    const char *method;
    bool takes_id;
    void (*show)(json_t *reply);
    const char *said; /* Without `show`. */
} actions[] = {
    {"status", "GET", .show = show_status},
    {"leases", "GET", .show = show_leases},
    {"blocks", "GET", .show = show_blocks},
    {"approvals", "GET", .show = show_approvals},
    {"revoke", "POST", .show = show_ended},
    {"block", "POST", .show = show_ended},
    {"unblock", "POST", .said = "the block is lifted"},
    {"freeze", "POST", .said = "frozen; tokens that are out still work until `stint admin revoke --all`"},
    {"thaw", "POST", .said = "issuing again"},
    {"approve", "POST", .takes_id = true, .said = "approved"},
    {"deny", "POST", .takes_id = true, .said = "denied"},
    {"export", .method = NULL},
};

struct session {
    const struct action *action;
    struct provider *provider;
    struct remote_identity identity;
};

static void session_clear(struct session *session)
{
    remote_identity_clear(&session->identity);
    provider_free(session->provider);
}

static const struct action *read_action(char **words)
{
    for (const struct action *action = actions; action < actions + ARRAY_SIZE(actions); action++) {
        if (!text_equal(action->name, words[0]))
            continue;
        if (action->takes_id ? !words[1] || words[2] : words[1] != NULL)
            options_misuse(&help, "%s takes %s", action->name,
                           action->takes_id ? "one request's id" : "only options");
        return action;
    }
    options_misuse(&help, "name an action, such as status");
}

static json_t *read_arguments(const json_t *options, const char *id)
{
    static const char *const passed_on[] = {"caller", "issuer", "repo", "token", "reason", NULL};
    json_t *arguments = json_object();
    STRV_EACH (name, passed_on) {
        const char *value = option_value(options, name);
        if (json_array_size(json_object_get(options, name)) > 1)
            options_misuse(&help, "give --%s once", name);
        if (value && json_object_set_new(arguments, name, json_string(value)) < 0)
            options_misuse(&help, "--%s is not UTF-8", name);
    }
    if (json_flag_at(options, "all"))
        json_object_set_new(arguments, "all", json_true());
    if (id)
        json_object_set_new(arguments, "id", json_printable(id));
    return arguments;
}

static int find_service(struct session *session, json_t *policy, const char *wanted, const json_t *network,
                        struct error *error)
{
    const char *name = NULL;
    json_t *settings = NULL;
    json_object_foreach (json_object_get(policy, "providers"), name, settings) {
        if (!provider_is_remote(settings) || (wanted && !text_equal(wanted, name)))
            continue;
        if (!session->provider)
            session->provider = provider_new(name, settings, network);
        else if (!text_equal(json_text_at(settings, "url"), json_text_at(session->provider->settings, "url")))
            return fail(error, "the policy names several services; choose one with --provider");
    }
    if (!session->provider)
        return fail(error, "the policy has no such provider of type remote; add one with the service's url");
    return remote_identity_find(session->provider, &session->identity, error);
}

static json_t *call(const struct session *session, json_t *arguments, struct error *error)
{
    bool posts = text_equal(session->action->method, "POST");
    AUTO_BUF struct buf text = BUF(REQUEST_BODY_MAX);
    const char *name = NULL;
    json_t *value = NULL;
    if (posts)
        compact_json_add(&text, arguments);
    json_object_foreach (posts ? NULL : arguments, name, value)
        form_add(&text, name, json_is_string(value) ? json_string_value(value) : "true");
    AUTO_FREE char *url =
        xasprintf("%s/v1/admin/%s%s%s", json_text_at(session->provider->settings, "url"),
                  session->action->name, posts || !text.len ? "" : "?", posts ? "" : buf_text(&text));
    struct http_request request = {
        .method = session->action->method,
        .url = url,
        .headers = (const char *const[]){posts ? "Content-Type: application/json" : NULL, NULL},
        .bearer = session->identity.token.data,
        .certificate = session->identity.certificate.data,
        .certificate_key = session->identity.key.data,
        .body = posts ? text.data : NULL};
    AUTO_REPLY struct http_reply reply = {0};
    if (text.full)
        error_set(error, "the options are too long");
    if (text.full || http_send(session->provider->network, &request, &reply, error) < 0)
        return NULL;
    if (reply.status == 200 && reply.json)
        return json_incref(reply.json);
    error_set(error, "the service answered %ld: %.400s (%.40s)%s", reply.status,
              json_text_or(reply.json, "error_description", "no reason given"),
              json_text_or(reply.json, "request_id", "no request id"),
              reply.status == 403 ? "; service.operators must name you" : "");
    return NULL;
}

/* A listing comes in pages, each with its entries under the action's name. */
static json_t *call_for_all(const struct session *session, json_t *arguments, struct error *error)
{
    json_auto_t *whole = call(session, arguments, error);
    const char *name = session->action->name;
    for (int pages = 1; json_text_at(whole, "next"); pages++) {
        json_object_set(arguments, "after", json_object_get(whole, "next"));
        error_set(error, "the listing does not end; narrow it");
        json_auto_t *page = pages < PAGES_MOST ? call(session, arguments, error) : NULL;
        if (!page)
            return NULL;
        json_array_extend(json_object_get(whole, name), json_object_get(page, name));
        json_object_del(whole, "next");
        json_object_update_missing(whole, page);
    }
    return TAKE(whole);
}

static int operate(const struct action *action, json_t *policy, const json_t *options, json_t *arguments,
                   struct error *error)
{
    json_auto_t *network = network_for_host(json_object_get(policy, "network"), error);
    CLEANUP(session_clear) struct session session = {.action = action};
    if (!network || find_service(&session, policy, option_value(options, "provider"), network, error) < 0)
        return -1;
    json_auto_t *reply = call_for_all(&session, arguments, error);
    if (!reply)
        return -1;
    if (json_flag_at(options, "json"))
        command_print_json(reply);
    else if (action->show)
        action->show(reply);
    else
        puts(action->said);
    return fflush(stdout) == 0 ? 0 : fail_errno(error, "cannot write the output");
}

int command_admin(char **argv)
{
    json_auto_t *options = options_parse(&help, argv);
    const struct action *action = read_action(argv);
    json_auto_t *arguments = read_arguments(options, argv[1]);
    const char *after_text = option_value(options, "after");
    uint64_t after = 0;
    if (after_text && (action->method || text_to_number(after_text, INT64_MAX, &after) < 0))
        options_misuse(&help, "--after is for export, and takes a record's number");
    if (!action->method && json_object_size(arguments) > 0)
        options_misuse(&help, "export has no filter but --after; pipe it to `stint log --file -`");

    struct error error;
    json_auto_t *policy = policy_load(option_value(options, "config"), &error);
    if (policy && (action->method ? operate(action, policy, options, arguments, &error)
                                  : store_export(policy, (int64_t)after, stdout, &error)) == 0)
        return EXIT_SUCCESS;
    say("%s", error.text);
    return EXIT_FAILURE;
}
