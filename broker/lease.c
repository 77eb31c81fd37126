#include "broker/lease.h"

#include "broker/worker.h"
#include "common/clock.h"
#include "common/outstanding.h"
#include "common/policy/kind.h"
#include "common/policy/loans.h"
#include "common/text.h"
#include "providers/http.h"

#include <stdlib.h>

struct mint {
    struct provider *provider;
    struct mint_request request;
    struct credential credential;
    int result;
    unsigned unrefused;
    struct error error;
    void (*done)(void *data, const struct mint_outcome *outcome);
    void *data;
};

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static time_t by_wall_clock(int64_t elapsed_ms)
{
    return (elapsed_ms + clock_setting_ms() + MS_PER_S - 1) / MS_PER_S;
}

/* Takes over the credential's contents. */
static struct lease *lease_new(struct provider *provider, const json_t *loan, struct credential *credential)
{
    int64_t now = clock_elapsed_ms();
    int64_t ttl = json_number_at(loan, "ttl") * MS_PER_S;
    int64_t overlap = loan_overlap(json_number_at(loan, "ttl")) * MS_PER_S;
    int64_t issuer_life = credential->lifetime_s * MS_PER_S;
    int64_t life = provider->ops->revoke ? earlier(ttl + overlap, issuer_life) : issuer_life;

    struct lease *lease = xcalloc(1, sizeof(*lease));
    *lease = (struct lease){
        .provider = provider,
        .loan = loan,
        .credential = *credential,
        .digest = digest_of(credential->secret.data, credential->secret.len),
        .note = -1,
        .born_ms = now,
        .lend_until_ms = now + life - earlier(overlap, life / 2),
        .end_ms = now + life,
        .issuer_end_ms = now + issuer_life,
        /* A client that is told a second too many would use a token that has expired. */
        .expires_at =
            provider->ops->outlasts ? time(NULL) + credential->lifetime_s : by_wall_clock(now + life),
        .clock_setting_ms = clock_setting_ms(),
        .end_reason = "ttl",
    };
    *credential = (struct credential){0};
    return lease;
}

void lease_follow_clock(struct lease *lease)
{
    int64_t step = clock_step_s(lease->clock_setting_ms);
    lease->expires_at += step;
    lease->clock_setting_ms += step * MS_PER_S;
}

/* A token service answers for its own leases. */
bool lease_can_be_lost(const struct provider *provider)
{
    return provider->ops->revoke && !provider_is_remote(provider->settings);
}

static void mint_blocking(void *data)
{
    struct mint *mint = data;
    mint->result = mint->provider->ops->mint(mint->provider, &mint->request, &mint->credential, &mint->error);
    mint->unrefused = http_unrefused_posts();
}

static void on_minted(void *data)
{
    AUTO_FREE struct mint *mint = data;
    json_auto_t *details = json_incref(mint->credential.details);
    struct mint_outcome outcome = {.failure = &mint->error, .details = details};
    if (mint->credential.secret.len > 0) {
        outcome.lease = lease_new(mint->provider, mint->request.loan, &mint->credential);
        outcome.lease->variant = mint->request.variant;
        outcome.failure = mint->result < 0 ? &mint->error : NULL;
    }
    outcome.lost = lease_can_be_lost(mint->provider) && mint->unrefused > (outcome.lease ? 1 : 0);
    credential_clear(&mint->credential);
    mint->done(mint->data, &outcome);
}

int lease_mint(struct event_base *base, struct provider *provider, const struct mint_request *request,
               void (*done)(void *data, const struct mint_outcome *outcome), void *data, struct error *error)
{
    struct mint *mint = xcalloc(1, sizeof(*mint));
    *mint = (struct mint){.provider = provider,
                          .request = *request,
                          .error = {"the issuer's reply holds no credential"},
                          .done = done,
                          .data = data};
    int r = worker_run(base, mint_blocking, on_minted, mint, error);
    if (r < 0)
        free(mint);
    return r;
}

static void revoke_blocking(void *data)
{
    struct lease *lease = data;
    lease->revoke_result =
        lease->provider->ops->revoke(lease->provider, &lease->credential, &lease->revoke_error);
}

int lease_revoke(struct event_base *base, struct lease *lease, void (*done)(void *lease))
{
    lease->revoke_result = -1;
    return worker_run(base, revoke_blocking, done, lease, &lease->revoke_error);
}

int lease_note(struct lease *lease, const struct ledger *ledger, struct error *error)
{
    if (!lease->provider->ops->revoke)
        return 0;
    struct outstanding note = {
        .audit = &ledger->audit,
        .provider = lease->provider->name,
        .repo = json_text_or(lease->loan, "repo", ""),
        .name = lease->digest,
        .valid_until = by_wall_clock(lease->issuer_end_ms),
    };
    lease->note = outstanding_add(&note, error);
    return lease->note < 0 ? -1 : 0;
}

static json_t *identify(const struct lease *lease)
{
    return json_pack("{ss ss ss ss}", "provider", lease->provider->name, "forge",
                     json_text_or(lease->loan, "host", ""), "repo", json_text_or(lease->loan, "repo", ""),
                     "token_sha256", lease->digest.hex);
}

/* A static secret was not made for this run, so it has no end, and is no token left to revoke. */
static bool is_lasting(const struct lease *lease)
{
    return json_flag_at(lease->credential.details, "static");
}

static json_t *moment(const struct lease *lease, time_t when)
{
    return is_lasting(lease) ? json_null() : json_string(clock_format(when).text);
}

json_t *lease_describe(const struct lease *lease)
{
    json_t *fields = identify(lease);
    json_object_update_new(fields, json_pack("{sO* sO* sO* so so ss*}", "permissions",
                                             json_object_get(lease->loan, "permissions"), "deliver",
                                             json_object_get(lease->loan, "deliver"), "rule",
                                             json_object_get(lease->loan, "rule"), "lent_until",
                                             moment(lease, by_wall_clock(lease->lend_until_ms)), "expires_at",
                                             moment(lease, lease->expires_at), "for", lease->variant));
    return fields;
}

json_t *lease_issue_fields(const struct lease *lease, json_t *requester)
{
    bool outlasts = lease->provider->ops->outlasts;
    json_t *fields = lease_describe(lease);
    json_object_set_new(fields, "issuer_expires_at",
                        moment(lease, outlasts ? lease->expires_at : by_wall_clock(lease->issuer_end_ms)));
    json_object_set(fields, "requester", requester);
    if (outlasts)
        json_object_set_new(fields, "revocable", json_false());
    json_object_update_missing(fields, lease->credential.details);
    return fields;
}

json_t *lease_revoke_fields(const struct lease *lease)
{
    bool revoked = lease->revoke_result == 0;
    json_t *fields = identify(lease);
    json_object_set_new(fields, "reason", json_string(lease->end_reason));
    json_object_set_new(fields, "outcome", json_string(revoked ? "revoked" : "failed"));
    if (!revoked) {
        json_object_set_new(fields, "error", json_printable(lease->revoke_error.text));
        json_object_set_new(fields, "valid_until",
                            json_string(clock_format(by_wall_clock(lease->issuer_end_ms)).text));
    }
    return fields;
}

int lease_record_issue(struct lease *lease, struct ledger *ledger, json_t *requester, struct error *error)
{
    lease->redacted = !text_equal(json_text_at(lease->loan, "deliver"), "proxy");
    if (lease->redacted &&
        ledger_lend(ledger, buf_text(&lease->credential.secret), lease->credential.parts, error) < 0)
        return -1;
    if (audit_append(&ledger->audit, "issue", lease_issue_fields(lease, requester), AUDIT_ON_DISK, error) < 0)
        return -1;
    lease->issued = true;
    ledger->issued += !is_lasting(lease);
    if (lease->provider->ops->outlasts)
        ledger_outlasting(ledger, lease->provider->name, lease->expires_at);
    return 0;
}

void lease_record_revoke(struct lease *lease, struct ledger *ledger)
{
    if (lease->revoke_result == 0) {
        ledger->revoked += lease->issued;
        lease_forget(lease, ledger);
    }
    struct error error;
    if (audit_append(&ledger->audit, "revoke", lease_revoke_fields(lease), AUDIT_WRITTEN, &error) < 0)
        ledger->dropped++;
}

void lease_forget(struct lease *lease, struct ledger *ledger)
{
    outstanding_remove(&lease->digest);
    if (lease->redacted && !is_lasting(lease))
        ledger_forget(ledger, buf_text(&lease->credential.secret), lease->credential.parts);
}

void lease_free(struct lease *lease)
{
    credential_clear(&lease->credential);
    close_fd(&lease->note);
    free(lease);
}
