#include "broker/lease.h"

#include "common/clock.h"
#include "common/outstanding.h"
#include "common/policy/loans.h"

#include <stdlib.h>

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static time_t by_wall_clock(int64_t elapsed_ms)
{
    return (clock_wall_ms() + elapsed_ms - clock_elapsed_ms() + MS_PER_S - 1) / MS_PER_S;
}

struct lease *lease_new(struct provider *provider, const json_t *loan, struct credential *credential)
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
        .end_reason = "ttl",
    };
    *credential = (struct credential){0};
    return lease;
}

int lease_note(struct lease *lease, const struct ledger *ledger, struct error *error)
{
    if (!lease->provider->ops->revoke)
        return 0;
    struct outstanding note = {
        .run = ledger->audit.run,
        .provider = lease->provider->name,
        .repo = json_text_or(lease->loan, "repo", ""),
        .token = lease->digest,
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

int lease_record_issue(struct lease *lease, struct ledger *ledger, json_t *requester, struct error *error)
{
    json_t *fields = identify(lease);
    json_object_update_new(
        fields,
        json_pack("{sO* sO* sO ss ss ss sO}", "permissions", json_object_get(lease->loan, "permissions"),
                  "deliver", json_object_get(lease->loan, "deliver"), "rule",
                  json_object_get(lease->loan, "rule"), "lent_until",
                  clock_format(by_wall_clock(lease->lend_until_ms)).text, "expires_at",
                  clock_format(lease->expires_at).text, "issuer_expires_at",
                  clock_format(lease->provider->ops->outlasts ? lease->expires_at
                                                              : by_wall_clock(lease->issuer_end_ms))
                      .text,
                  "requester", requester));
    if (lease->variant)
        json_object_set_new(fields, "for", json_string(lease->variant));
    if (lease->provider->ops->outlasts)
        json_object_set_new(fields, "revocable", json_false());
    json_object_update_missing(fields, lease->credential.details);
    /* A static secret was not made for this run, so it has no end, and is no token left to revoke. */
    bool lasting = json_flag_at(fields, "static");
    if (lasting)
        json_object_update_new(fields,
                               json_pack("{sn sn sn}", "lent_until", "expires_at", "issuer_expires_at"));
    if (audit_append(&ledger->audit, "issue", fields, AUDIT_ON_DISK, error) < 0)
        return -1;
    lease->issued = true;
    ledger->issued += !lasting;
    if (lease->provider->ops->outlasts)
        ledger_outlasting(ledger, lease->provider->name, lease->expires_at);
    return 0;
}

void lease_record_revoke(struct lease *lease, struct ledger *ledger)
{
    bool revoked = lease->revoke_result == 0;
    json_t *fields = identify(lease);
    json_object_set_new(fields, "reason", json_string(lease->end_reason));
    json_object_set_new(fields, "outcome", json_string(revoked ? "revoked" : "failed"));
    if (revoked) {
        ledger->revoked += lease->issued;
        outstanding_remove(&lease->digest);
    } else {
        json_object_set_new(fields, "error", json_printable(lease->revoke_error.text));
        json_object_set_new(fields, "valid_until",
                            json_string(clock_format(by_wall_clock(lease->issuer_end_ms)).text));
    }
    struct error error;
    if (audit_append(&ledger->audit, "revoke", fields, AUDIT_WRITTEN, &error) < 0)
        ledger->dropped++;
}

void lease_free(struct lease *lease)
{
    credential_clear(&lease->credential);
    close_fd(&lease->note);
    free(lease);
}
