/*
 * The calls to GitHub that `stint init` needs, so that no key or token passes through `stint`. The input is
 * {op, host, api_url, network} and what the table below lists. The output is the answer, or {error}. An App
 * is {id, owner, url, install_url, permissions, key}, where `key` is the reference to its stored key.
 */
#include "broker/setup.h"

#include "broker/input.h"
#include "common/io.h"
#include "common/path.h"
#include "common/pem.h"
#include "common/text.h"
#include "providers/github_api.h"
#include "providers/keyring.h"
#include "providers/secret.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NAME_TRIES 20

struct errand {
    const json_t *input;
    struct provider forge;
    struct http_reply reply;
    json_t *answer;
};

static int call(struct errand *errand, const char *method, const char *path, const char *token, long wanted,
                const char *remedy, struct error *error)
{
    const struct github_call call = {
        .method = method, .path = path, .body = text_equal(method, "POST") ? "{}" : NULL};
    if (github_call_with(&errand->forge, &call, token, &errand->reply, error) < 0)
        return -1;
    /* Its own words could quote the token or the code. */
    return errand->reply.status == wanted
               ? 0
               : fail(error, "GitHub answered %ld; %s", errand->reply.status, remedy);
}

static int get_as_app(struct errand *errand, const char *path, struct buf *pem, struct error *error)
{
    AUTO_BUF struct buf stored = BUF(SECRET_MAX);
    if (secret_read(json_text_or(errand->input, "key", ""), &stored, error) < 0 ||
        pem_tidy_rsa_key(&stored, pem, error) < 0)
        return fail(error, "the App's key: %s", error->text);
    AUTO_SIGNING_KEY struct signing_key *key = signing_key_from_pem(pem, error);
    struct github_app app = {.key = key};
    if (!key || github_call_as_app(&errand->forge, &app, &(struct github_call){.method = "GET", .path = path},
                                   &errand->reply, error) < 0)
        return -1;
    return errand->reply.status == 200 ? 0 : github_refusal(&errand->reply, "check --host", error);
}

static const char *plain_name(const json_t *account)
{
    const char *name = json_text_or(account, "login", "");
    return text_made_of(name, TEXT_ALNUM "-_") && strlen(name) <= 64 ? name : NULL;
}

/* Each of these returns 1 with the reference, or 0 if another key has that name. */
static int keep_in_keyring(UNUSED const struct errand *errand, const char *name, const struct buf *pem,
                           char **reference, struct error *error)
{
    AUTO_BUF struct buf present = BUF(SECRET_MAX);
    int taken = keyring_find(name, &present, error);
    if (taken < 0 || (!taken && keyring_store(name, pem->data, error) < 0))
        return -1;
    if (taken && !text_equal(buf_text(&present), pem->data))
        return 0;
    *reference = xasprintf("keyring:%s", name);
    return 1;
}

static int keep_in_file(const struct errand *errand, const char *name, const struct buf *pem,
                        char **reference, struct error *error)
{
    AUTO_FREE char *folder = path_resolved(json_text_or(errand->input, "folder", ""));
    AUTO_FREE char *path = xasprintf("%s/%s.pem", folder, name);
    if (create_file(AT_FDCWD, path, 0600, pem->data, pem->len) < 0)
        return errno == EEXIST ? 0 : fail_errno(error, "cannot create %s", path);
    *reference = xasprintf("file:%s", path);
    return 1;
}

/* No key that is there already is replaced. */
static char *keep_key(const struct errand *errand, bool in_keyring, const struct buf *pem,
                      struct error *error)
{
    char *reference = NULL;
    int r = 0;
    for (int try = 1; r == 0 && try <= NAME_TRIES; try++) {
        AUTO_FREE char *name =
            try == 1
                ? xasprintf("github-app-%lld", (long long)json_number_at(errand->reply.json, "id"))
                : xasprintf("github-app-%lld-%d", (long long)json_number_at(errand->reply.json, "id"), try);
        r = (in_keyring ? keep_in_keyring : keep_in_file)(errand, name, pem, &reference, error);
    }
    if (r == 0)
        error_set(error, "too many keys of this App are stored already; remove some");
    return reference;
}

static int answer_with_app(struct errand *errand, const struct buf *pem, struct error *error)
{
    const json_t *app = errand->reply.json;
    const char *url = json_text_or(app, "html_url", "");
    AUTO_FREE char *site = xasprintf("https://%s/", json_text_at(errand->input, "host"));
    /* The browser is sent there. */
    if (json_number_at(app, "id") <= 0 || !text_after(url, site) || !text_made_of(url, TEXT_ALNUM ":/._-"))
        return fail(error, "GitHub's reply describes no App on %s; check --host", site);

    const char *store = json_text_at(errand->input, "store");
    AUTO_FREE char *reference = keep_key(errand, !text_equal(store, "file"), pem, error);
    if (!reference && !store) {
        say("the key goes to a file: %s", error->text);
        reference = keep_key(errand, false, pem, error);
    }
    if (!reference)
        return fail(error, "the key of %s was not stored: %s; import one with --app-id and --key", url,
                    error->text);
    errand->answer = json_pack("{sO ss* ss so sO* ss}", "id", json_object_get(app, "id"), "owner",
                               plain_name(json_object_get(app, "owner")), "url", url, "install_url",
                               json_sprintf("%s/installations/new", url), "permissions",
                               json_object_get(app, "permissions"), "key", reference);
    return 0;
}

static int convert(struct errand *errand, struct error *error)
{
    AUTO_FREE char *path =
        xasprintf("/app-manifests/%s/conversions", json_text_or(errand->input, "code", ""));
    if (call(errand, "POST", path, NULL, 201, "a code works once, and for an hour", error) < 0)
        return fail(
            error, "%s. If the App exists, generate a key on its page, and import it with --app-id and --key",
            error->text);
    /* The reply's client secret and webhook secret have no use here, and are dropped. */
    AUTO_BUF struct buf given = BUF(SECRET_MAX);
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    buf_add_text(&given, json_text_or(errand->reply.json, "pem", ""));
    if (pem_tidy_rsa_key(&given, &pem, error) < 0)
        return fail(error, "the key in GitHub's reply: %s", error->text);
    return answer_with_app(errand, &pem, error);
}

static int import(struct errand *errand, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    return get_as_app(errand, "/app", &pem, error) < 0 ? -1 : answer_with_app(errand, &pem, error);
}

static int is_installed(struct errand *errand, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    if (get_as_app(errand, "/app/installations?per_page=1", &pem, error) < 0)
        return -1;
    json_auto_t *list = json_loadb(buf_text(&errand->reply.body), errand->reply.body.len, 0, NULL);
    errand->answer = json_pack("{sb}", "installed", json_array_size(list) > 0);
    return 0;
}

static int describe_login(struct errand *errand, struct error *error)
{
    AUTO_BUF struct buf token = BUF(SECRET_MAX);
    if (secret_read_token(json_text_or(errand->input, "secret", ""), &token, error) < 0 ||
        call(errand, "GET", "/user", token.data, 200, "run `gh auth login`", error) < 0)
        return -1;
    const char *scopes = json_text_or(errand->reply.headers, "x-oauth-scopes", "");
    errand->answer = json_pack("{ss* sb}", "login", plain_name(errand->reply.json), "workflows",
                               !scopes[strspn(scopes, " \t")] || strstr(scopes, "workflow"));
    return 0;
}

static int describe_account(struct errand *errand, struct error *error)
{
    AUTO_FREE char *path = xasprintf("/users/%s", json_text_or(errand->input, "name", ""));
    if (call(errand, "GET", path, NULL, 200, "give --org", error) < 0)
        return -1;
    errand->answer = json_pack("{sb}", "organisation",
                               text_equal(json_text_at(errand->reply.json, "type"), "Organization"));
    return 0;
}

static const struct {
    const char *op;
    int (*run)(struct errand *errand, struct error *error);
} errands[] = {
    {"login", describe_login}, /* secret: gives {login, workflows}, whether it may be able to change them */
    {"account", describe_account}, /* name: gives {organisation} */
    {"convert", convert},          /* code, folder, and perhaps store: gives an App */
    {"import", import},            /* id, key, folder, and perhaps store: gives an App */
    {"installed", is_installed},   /* id, key: gives {installed} */
};

/* GitHub takes either kind of id as a JWT's issuer, but an App's own id only as a number. */
static json_t *forge_settings(const json_t *input)
{
    json_t *settings = json_pack("{sO* sO*}", "api_url", json_object_get(input, "api_url"), "app_id",
                                 json_object_get(input, "id"));
    uint64_t id = 0;
    if (text_to_number(json_text_or(input, "id", ""), INT64_MAX, &id) == 0)
        json_object_set_new(settings, "app_id", json_integer((json_int_t)id));
    return settings;
}

int command_setup(UNUSED char **argv)
{
    json_auto_t *input = input_read(STDIN_FILENO, "init");
    if (!input)
        return EXIT_USAGE;
    size_t i = 0;
    while (i < ARRAY_SIZE(errands) && !text_equal(errands[i].op, json_text_at(input, "op")))
        i++;
    if (i == ARRAY_SIZE(errands)) {
        say("stint and stint-broker are of different releases; reinstall stint");
        return EXIT_USAGE;
    }
    json_auto_t *settings = forge_settings(input);
    struct errand errand = {
        .input = input,
        .forge = {.name = "github", .settings = settings, .network = json_object_get(input, "network")}};
    struct error error;
    json_auto_t *answer = errands[i].run(&errand, &error) < 0
                              ? json_pack("{so}", "error", json_printable(error.text))
                              : errand.answer;
    http_reply_clear(&errand.reply);
    return json_dumpf(answer, stdout, 0) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
