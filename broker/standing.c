#include "broker/standing.h"

#include "broker/git_credential.h"
#include "broker/operations.h"
#include "broker/peer.h"
#include "common/clock.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/text.h"
#include "common/wire.h"

#define LOANS_MAX 4096
#define SHARE_LASTS_MS (MS_PER_S * 24 * 3600)

static const json_t *standing;

/* A run's share of the log is meant for hours, and this broker may stand for weeks. */
static void renew_share(struct ledger *ledger)
{
    static int64_t renewed_ms;
    if (clock_elapsed_ms() - renewed_ms < SHARE_LASTS_MS)
        return;
    renewed_ms = clock_elapsed_ms();
    ledger_renew(ledger);
}

static int admit(const struct client *client, struct error *error)
{
    renew_share(&client->broker->ledger);
    JSON_EACH (uid, json_object_get(standing, "users"))
        if (json_integer_value(uid) == client->uid)
            return peer_check_unwrapped(client->fd, client->pid, error);
    return fail(error, "this broker does not answer uid %u; its owner can start it with --uid %u",
                client->uid, client->uid);
}

static bool serves_host(const json_t *policy, const char *host)
{
    struct repo any;
    if (!host || repo_from_parts(host, "owner/name", &any) < 0)
        return false;
    JSON_EACH (grant, json_object_get(standing, "grants"))
        if (text_equal(provider_forge_host(policy_get(policy, "providers", json_text_at(grant, "provider"))),
                       any.host))
            return true;
    return false;
}

/* With no run to say whose `also_read` counts, each gives reading, after all of the grants themselves. */
static json_t *with_read_only_grants(json_t *grants)
{
    json_t *all = json_copy(grants);
    JSON_EACH (grant, grants) {
        if (!json_object_get(grant, "also_read") || !text_equal(json_text_at(grant, "deliver"), "token"))
            continue;
        json_t *reader = json_copy(grant);
        json_object_set(reader, "repos", json_object_get(grant, "also_read"));
        json_object_set_new(reader, "permissions", json_pack("{ss}", "contents", "read"));
        json_array_append_new(all, reader);
    }
    return all;
}

/* The loan that a run would have. NULL if no grant covers the repository. */
static json_t *loan_for(const json_t *brief, const struct repo *repo)
{
    json_t *held = json_object_get(brief, "repos");
    bool is_held = json_array_size(held) > 0;
    json_t *grants = json_object_get(standing, "grants");
    json_auto_t *policy = json_copy(json_object_get(brief, "policy"));
    json_object_set_new(policy, "grants", is_held ? json_incref(grants) : with_read_only_grants(grants));
    json_auto_t *repos = is_held ? json_incref(held) : json_pack("[s]", repo_format(repo).text);
    json_auto_t *loans = loans_for(policy, repos);
    int index = loans_find(policy, loans, repo);
    return index < 0 ? NULL : json_incref(json_array_get(loans, (size_t)index));
}

static int check_loan(const json_t *brief, const json_t *loan, const struct repo *repo, struct error *error)
{
    const char *held = json_string_value(json_array_get(json_object_get(brief, "repos"), 0));
    struct repo_text name = repo_format(repo);
    if (!loan && held)
        return fail(error,
                    "no credential for %s: this broker is held to %s; a person can start it with `--repo %s`",
                    name.text, held, name.text);
    if (!loan)
        return fail(error, "no grant in the policy covers %s; a person can add one, and restart the broker",
                    name.text);
    if (json_text_at(loan, "barred"))
        return fail(error, "no credential for %s: %s is above %s", name.text, json_text_at(loan, "rule"),
                    json_text_at(loan, "barred"));
    if (!text_equal(json_text_at(loan, "deliver"), "token"))
        return fail(
            error,
            "no credential for %s: %s keeps its token outside, which takes a gateway, and a standing "
            "broker has none; use `stint run`, or a person can write \"deliver: token\" in that grant",
            name.text, json_text_at(loan, "rule"));
    return 0;
}

static int make_loan(struct broker *broker, const struct repo *repo, struct error *error)
{
    json_t *loans = json_object_get(broker->brief, "loans");
    if (loans_find(json_object_get(broker->brief, "policy"), loans, repo) >= 0)
        return 0;
    json_auto_t *loan = loan_for(broker->brief, repo);
    if (check_loan(broker->brief, loan, repo, error) < 0)
        return -1;
    /* A forge's loan has no variants, so the lender's indices stay those of the brief. */
    if (json_array_size(loans) == LOANS_MAX || lender_add(broker->lender, loan) != json_array_size(loans))
        return fail(error, "this broker has been asked for %d repositories, which is its limit; restart it",
                    LOANS_MAX);
    return json_array_append(loans, loan);
}

static void get(struct client *client, const struct desk_request *request)
{
    struct repo repo;
    struct error error;
    if (!serves_host(json_object_get(client->broker->brief, "policy"), request->host)) {
        AUTO_BUF struct buf fields = BUF(KIB);
        wire_add(&fields, "unserved", "1");
        desk_reply(client, &fields);
    } else if (git_requested_repo(request, &repo, &error) == 0 &&
               make_loan(client->broker, &repo, &error) < 0) {
        git_credential_refuse(client, &repo, &error);
    } else {
        git_credential_get(client, request);
    }
}

static const struct desk_operation operations[] = {
    {"git.get", get},
    {"git.erase", git_credential_erase},
    {0},
};

struct desk *standing_desk_new(struct broker *broker, const json_t *listener, int fd)
{
    standing = listener;
    struct desk *desk = desk_new(broker, fd, operations);
    if (desk)
        desk_guard(desk, admit);
    return desk;
}
