#include "providers/login.h"

#include "common/clock.h"
#include "common/digest.h"
#include "common/job_identity.h"
#include "common/path.h"
#include "common/text.h"
#include "providers/encode.h"
#include "providers/keyring.h"
#include "providers/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#define LOGIN_VERSION 1
#define LOGIN_MAX (128 * KIB)
#define LOCK_PATIENCE_MS (90 * MS_PER_S)
#define MARGIN_S 60
/* However long an ID token lasts, the issuer is asked again this soon, and so can end the sign-in. */
#define REUSE_MOST_S 300

static const struct remedy remedies[] = {
    {"invalid_grant", "your sign-in has ended; run `stint login` outside the sandbox"},
    {"access_denied", "the sign-in was declined; run `stint login` to try again"},
    {"expired_token", "the code was not confirmed in time; run `stint login` again"},
    {"invalid_scope", "the service's operator must correct service.login.scopes"},
    {NULL, "the service's operator must register service.login.client_id there as a public client, with the "
           "device flow and refresh tokens"},
};

const struct issuer sign_in_issuer = {"the sign-in server", oauth_error_code, .remedies = remedies};

static char *entry_name(const char *service)
{
    return xasprintf(KEYRING_LOGIN_PREFIX "%s", service);
}

/* The descriptor that holds the lock. */
static int lock_login(const char *service, struct error *error)
{
    AUTO_CLOSE int folder = state_open("sign-in", error);
    if (folder < 0)
        return -1;
    AUTO_CLOSE int fd =
        openat(folder, digest_of_text(service).hex, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    int64_t deadline = clock_elapsed_ms() + LOCK_PATIENCE_MS;
    while (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            return fail_errno(error, "cannot lock your sign-in in the state folder");
        if (clock_elapsed_ms() > deadline || !pause_unless_stopped(STOP_POLL_MS))
            return fail(error, "another stint is still renewing your sign-in; unlock the keyring if it asks");
    }
    return take_fd(&fd);
}

int login_lacks_keyring(struct error *error)
{
    return fail(
        error,
        "%s. A sign-in is kept only there; without one, give the provider an `identity` or a `certificate`",
        error->text);
}

/* As keyring_find. An entry that cannot be read gives 1 and no `login`. */
static int load(const char *service, json_t **login, struct error *error)
{
    AUTO_FREE char *name = entry_name(service);
    AUTO_BUF struct buf text = BUF(LOGIN_MAX);
    int found = keyring_find(name, &text, error);
    if (found < 0)
        return login_lacks_keyring(error);
    json_auto_t *parsed = json_parse_object(buf_text(&text), text.len);
    if (json_number_at(parsed, "v") == LOGIN_VERSION)
        *login = TAKE(parsed);
    return found;
}

/* A rotated refresh token is kept even if the rest of the reply is of no use: the old one is spent. */
static int store(const char *service, json_t *login, const json_t *tokens, struct error *error)
{
    const char *id_token = json_text_at(tokens, "id_token");
    json_auto_t *claims = is_token(id_token) ? unverified_claims(id_token) : NULL;
    int64_t begins = json_number_at(claims, "iat");
    int64_t ends = json_number_at(claims, "exp");
    bool usable = begins > 0 && ends > begins;
    /* Counted from now, so that a wrong clock here does no harm. */
    int64_t usable_s = usable ? ends - begins - MARGIN_S : 0;
    if (json_text_at(tokens, "refresh_token"))
        json_object_set(login, "refresh_token", json_object_get(tokens, "refresh_token"));
    if (json_text_at(login, "refresh_token") && usable_s > REUSE_MOST_S)
        usable_s = REUSE_MOST_S;
    json_object_update_new(login, json_pack("{si ss sI sI}", "v", LOGIN_VERSION, "id_token",
                                            usable ? id_token : "", "obtained_at", (json_int_t)time(NULL),
                                            "usable_s", (json_int_t)usable_s));
    AUTO_FREE char *name = entry_name(service);
    AUTO_BUF struct buf text = BUF(LOGIN_MAX);
    compact_json_add(&text, login);
    if (text.full)
        return issuer_malformed(&sign_in_issuer, "is too large", error);
    if (keyring_store(name, text.data, error) < 0)
        return -1;
    return usable
               ? 0
               : fail(error, "the sign-in server gave no ID token; the service's operator must list openid "
                             "in service.login.scopes");
}

int login_keep(const char *service, json_t *login, const json_t *tokens, struct error *error)
{
    AUTO_CLOSE int lock = lock_login(service, error);
    return lock < 0 ? -1 : store(service, login, tokens, error);
}

struct http_request login_request(const json_t *login, const char *endpoint_key, struct buf *form)
{
    static const char *const headers[] = {FORM_TYPE, "Accept: application/json", NULL};
    form_add(form, "client_id", json_text_at(login, "client_id"));
    return (struct http_request){.method = "POST",
                                 .url = json_text_or(login, endpoint_key, ""),
                                 .headers = headers,
                                 .body = buf_text(form),
                                 .see_through = true};
}

static int renew(const char *service, const json_t *network, json_t *login, struct error *error)
{
    if (!json_text_at(login, "refresh_token"))
        return fail(error, "your sign-in has run out; run `stint login` outside the sandbox");
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    form_add(&form, "grant_type", "refresh_token");
    form_add(&form, "refresh_token", json_text_at(login, "refresh_token"));
    AUTO_REPLY struct http_reply reply = {0};
    struct http_request call = login_request(login, "token_endpoint", &form);
    if (issuer_call(&sign_in_issuer, network, &call, &reply, error) < 0)
        return -1;
    return store(service, login, reply.json, error);
}

static bool is_fresh(const json_t *login)
{
    int64_t now = time(NULL);
    int64_t obtained_at = json_number_at(login, "obtained_at");
    return obtained_at > 0 && now >= obtained_at && now - obtained_at < json_number_at(login, "usable_s");
}

int login_token(const char *service, const json_t *network, struct buf *token, struct error *error)
{
    AUTO_CLOSE int lock = lock_login(service, error);
    json_auto_t *login = NULL;
    if (lock < 0 || load(service, &login, error) < 0)
        return -1;
    if (!login)
        return fail(error,
                    "you are not signed in to %s, or the keyring is locked; run `stint login` outside "
                    "the sandbox",
                    service);
    if (!is_fresh(login) && renew(service, network, login, error) < 0)
        return -1;
    return buf_add_text(token, json_text_or(login, "id_token", ""));
}

static int revoke_at_issuer(const json_t *network, const json_t *login, struct error *error)
{
    if (!json_text_at(login, "refresh_token"))
        return 0;
    if (!json_text_at(login, "revocation_endpoint"))
        return fail(error, "it has no revocation endpoint");
    AUTO_BUF struct buf form = BUF(REQUEST_BODY_MAX);
    form_add(&form, "token", json_text_at(login, "refresh_token"));
    form_add(&form, "token_type_hint", "refresh_token");
    struct http_request call = login_request(login, "revocation_endpoint", &form);
    AUTO_REPLY struct http_reply reply = {0};
    if (http_send(network, &call, &reply, error) < 0)
        return -1;
    return reply.status == 200 ? 0 : fail(error, "it answered %ld", reply.status);
}

int login_end(const char *service, const json_t *network, struct error *error)
{
    AUTO_CLOSE int lock = lock_login(service, error);
    json_auto_t *login = NULL;
    int found = lock < 0 ? -1 : load(service, &login, error);
    if (found <= 0)
        return found;
    AUTO_FREE char *name = entry_name(service);
    if (keyring_remove(name, error) < 0)
        return -1;
    if (revoke_at_issuer(network, login, error) < 0)
        return fail(error,
                    "the sign-in is gone from this machine, but %s did not revoke it (%s); end the "
                    "session in your account there",
                    json_text_or(login, "issuer", "its issuer"), error->text);
    return 1;
}
