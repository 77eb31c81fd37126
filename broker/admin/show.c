#include "broker/admin/show.h"

#include "common/policy/kind.h"
#include "common/print.h"
#include "common/text.h"

#include <inttypes.h>

static const char *text(const json_t *object, const char *key)
{
    return json_text_or(object, key, "");
}

static void show_bar(const char *what, const json_t *bar)
{
    command_print("%s  by %s since %s%s%s", what, text(json_object_get(bar, "by"), "subject"),
                  text(bar, "since"), text(bar, "reason")[0] ? ": " : "", text(bar, "reason"));
}

void show_status(json_t *reply)
{
    if (json_object_get(reply, "frozen"))
        show_bar("FROZEN", json_object_get(reply, "frozen"));
    else
        command_print("issuing");
    command_print("leases %" PRId64 ", blocks %" PRId64 ", approvals waiting %" PRId64,
                  json_number_at(reply, "leases"), json_number_at(reply, "blocks"),
                  json_number_at(reply, "approvals"));
}

static void show_loan(const char *id, const json_t *loan, const char *when)
{
    AUTO_FREE char *permissions = permissions_format(json_object_get(loan, "permissions"));
    command_print("%.12s  %s  %s from %s%s%s  %s", id, text(json_object_get(loan, "requester"), "subject"),
                  text(loan, "repo"), text(loan, "provider"), permissions[0] ? ": " : "", permissions, when);
}

void show_leases(json_t *reply)
{
    JSON_EACH (lease, json_object_get(reply, "leases")) {
        bool revocable = json_flag_at(lease, "revocable");
        AUTO_FREE char *when =
            revocable && json_text_at(lease, "ending")
                ? xasprintf("being revoked (%s)", text(lease, "ending"))
                : xasprintf("until %s%s", text(lease, "expires_at"), revocable ? "" : ", not revocable");
        show_loan(text(lease, "token_sha256"), lease, when);
    }
}

void show_blocks(json_t *reply)
{
    JSON_EACH (block, json_object_get(reply, "blocks")) {
        AUTO_FREE char *what = json_text_at(block, "repo")
                                   ? xasprintf("repo %s", text(block, "repo"))
                                   : xasprintf("caller %s of %s", text(block, "caller"),
                                               json_text_or(block, "issuer", "any issuer"));
        show_bar(what, block);
    }
}

void show_approvals(json_t *reply)
{
    JSON_EACH (question, json_object_get(reply, "approvals")) {
        AUTO_FREE char *when = xasprintf("asked at %s", text(question, "asked_at"));
        show_loan(text(question, "id"), question, when);
    }
}

void show_ended(json_t *reply)
{
    size_t revoking = (size_t)json_number_at(reply, "revoking");
    size_t left = (size_t)json_number_at(reply, "not_revocable");
    command_print("revoking %zu lease%s; `stint admin leases` lists each until it is dead", revoking,
                  text_plural(revoking));
    if (left > 0)
        command_print("%zu cannot be revoked, and will work until the issuer's expiry", left);
}
