#include "providers/device_flow.h"

#include "common/clock.h"
#include "common/job_identity.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/login.h"
#include "providers/oidc.h"
#include "providers/remote.h"
#include "providers/stop.h"

#include <string.h>

#define INTERVAL_DEFAULT_S 5
#define SLOW_DOWN_S 5
#define WAIT_MOST_S 1800

static int get(const struct issuer *issuer, const json_t *network, const char *base, const char *path,
               struct http_reply *reply, struct error *error)
{
    AUTO_FREE char *url = xasprintf("%.*s%s", (int)strlen(base) - text_ends_with(base, "/"), base, path);
    struct http_request call = {.method = "GET", .url = url};
    return issuer_call(issuer, network, &call, reply, error);
}

static const char *https_url_at(const json_t *document, const char *key)
{
    const char *url = json_text_or(document, key, "");
    return text_after(url, "https://") && !text_has_control(url, strlen(url)) ? url : NULL;
}

/* {issuer, client_id, scopes} */
static json_t *ask_service(const char *service, const json_t *network, struct error *error)
{
    AUTO_REPLY struct http_reply reply = {0};
    if (get(&remote_issuer, network, service, "/.well-known/stint", &reply, error) < 0)
        return NULL;
    json_t *login = json_object_get(reply.json, "login");
    if (https_url_at(login, "issuer") && json_text_at(login, "client_id"))
        return json_pack("{sO sO sO*}", "issuer", json_object_get(login, "issuer"), "client_id",
                         json_object_get(login, "client_id"), "scopes", json_object_get(login, "scopes"));
    error_set(error, "%s has no sign-in for people; its operator can add service.login", service);
    return NULL;
}

static int find_endpoints(const json_t *network, json_t *login, struct error *error)
{
    static const char *const keys[] = {"device_authorization_endpoint", "token_endpoint",
                                       "revocation_endpoint", NULL};
    const char *issuer = json_text_at(login, "issuer");
    AUTO_REPLY struct http_reply reply = {0};
    if (get(&sign_in_issuer, network, issuer, OIDC_DISCOVERY_PATH, &reply, error) < 0)
        return -1;
    if (!text_equal(json_text_at(reply.json, "issuer"), issuer))
        return fail(error,
                    "%s calls itself by another name; the service's operator must correct "
                    "service.login.issuer",
                    issuer);
    STRV_EACH (key, keys)
        if (https_url_at(reply.json, key))
            json_object_set(login, key, json_object_get(reply.json, key));
    if (!json_object_get(login, keys[0]) || !json_object_get(login, keys[1]))
        return fail(error, "%s does not offer the device flow over HTTPS; its operator must turn that on",
                    issuer);
    return 0;
}

static int begin(const json_t *network, const json_t *login, struct http_reply *reply, struct error *error)
{
    AUTO_BUF struct buf scope = BUF(4 * KIB);
    JSON_EACH (name, json_object_get(login, "scopes"))
        if (json_is_string(name))
            buf_printf(&scope, "%s%s", scope.len ? " " : "", json_string_value(name));
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    form_add(&form, "scope", scope.data);
    struct http_request call = login_request(login, "device_authorization_endpoint", &form);
    if (issuer_call(&sign_in_issuer, network, &call, reply, error) < 0)
        return -1;
    const char *plain = https_url_at(reply->json, "verification_uri");
    const char *complete = https_url_at(reply->json, "verification_uri_complete");
    if (!plain || !json_text_at(reply->json, "user_code") || !json_text_at(reply->json, "device_code"))
        return issuer_malformed(&sign_in_issuer, "lacks a code, or an https:// address to enter it at",
                                error);
    say("open %.500s and %s the code %.40s", complete ? complete : plain, complete ? "check for" : "enter",
        json_text_at(reply->json, "user_code"));
    return 0;
}

static int64_t seconds_at(const json_t *object, const char *key, int64_t usual, int64_t most)
{
    int64_t seconds = json_number_at(object, key);
    return seconds <= 0 ? usual : seconds < most ? seconds : most;
}

/* RFC 8628 allows no request before the interval is over, so even a fault is not tried again at once. */
static int await_tokens(const json_t *network, const json_t *login, const json_t *begun,
                        struct http_reply *reply, struct error *error)
{
    int64_t interval_s = seconds_at(begun, "interval", INTERVAL_DEFAULT_S, WAIT_MOST_S);
    int64_t deadline =
        clock_elapsed_ms() + seconds_at(begun, "expires_in", WAIT_MOST_S, WAIT_MOST_S) * MS_PER_S;
    while (clock_elapsed_ms() + interval_s * MS_PER_S < deadline &&
           pause_unless_stopped(interval_s * MS_PER_S)) {
        AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
        form_add(&form, "grant_type", "urn:ietf:params:oauth:grant-type:device_code");
        form_add(&form, "device_code", json_text_at(begun, "device_code"));
        struct http_request call = login_request(login, "token_endpoint", &form);
        if (issuer_call_once(&sign_in_issuer, network, &call, reply, error) == 0)
            return 0;
        const char *code = oauth_error_code(reply);
        if (text_equal(code, "slow_down") || reply->transient)
            interval_s += SLOW_DOWN_S;
        else if (!text_equal(code, "authorization_pending"))
            return -1;
    }
    return fail(error, "the code was not confirmed in time; run `stint login` again");
}

static void greet(const char *service, const json_t *login)
{
    json_auto_t *claims = unverified_claims(json_text_at(login, "id_token"));
    say("signed in to %s as %.200s", service,
        json_text_or(claims, "email", json_text_or(claims, "sub", "?")));
    if (!json_text_at(login, "refresh_token"))
        say("the sign-in server gave no refresh token, so this lasts only %s; the service's operator can "
            "allow offline_access",
            duration_format(json_number_at(login, "usable_s")).text);
}

int device_flow_sign_in(const char *service, const json_t *network, struct error *error)
{
    json_auto_t *login = ask_service(service, network, error);
    AUTO_REPLY struct http_reply begun = {0};
    AUTO_REPLY struct http_reply tokens = {0};
    if (!login || find_endpoints(network, login, error) < 0 || begin(network, login, &begun, error) < 0 ||
        await_tokens(network, login, begun.json, &tokens, error) < 0 ||
        login_keep(service, login, tokens.json, error) < 0)
        return -1;
    greet(service, login);
    return 0;
}
