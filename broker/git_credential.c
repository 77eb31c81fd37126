/* The operations behind git-credential-stint. */
#include "broker/git_credential.h"

#include "broker/borrow.h"
#include "broker/operations.h"
#include "common/policy/loans.h"
#include "common/text.h"
#include "common/wire.h"

#include <string.h>

int git_requested_repo(const struct desk_request *request, struct repo *repo, struct error *error)
{
    if (!text_equal(request->protocol, "https"))
        return fail(error, "stint lends credentials for https only; use the repository's https:// URL");
    if (!request->host || !request->path)
        return fail(error, "the request names no host or no repository; set credential.useHttpPath=true");
    AUTO_FREE char *path = xstrdup(request->path);
    if (text_ends_with(path, "/info/lfs"))
        path[strlen(path) - strlen("/info/lfs")] = '\0';
    if (repo_from_parts(request->host, path, repo) < 0)
        return fail(error,
                    "the request's host and path are not those of a repository; use https://HOST/OWNER/NAME");
    return 0;
}

static int find_loan(const json_t *brief, const struct repo *repo)
{
    return loans_find(json_object_get(brief, "policy"), json_object_get(brief, "loans"), repo);
}

static void explain_refusal(const json_t *brief, const struct repo *repo, struct error *error)
{
    const char *name = json_string_value(json_array_get(json_object_get(brief, "repos"), 0));
    if (json_list_has(json_object_get(brief, "repos"), repo_format(repo).text))
        error_set(error, "no grant in the policy covers %s; a person can add one, outside the sandbox",
                  repo_format(repo).text);
    else
        error_set(error,
                  "no credential for %s: this run is for %s; a person can start a run with `--repo %s`, or "
                  "list it under also_read",
                  repo_format(repo).text, name ? name : "no repository", repo_format(repo).text);
}

static json_t *requester_of(const struct client *client)
{
    return json_pack("{ss sO si sI}", "via", "git-credential", "user",
                     json_object_get(client->broker->brief, "user"), "pid", (int)client->pid, "uid",
                     (json_int_t)client->uid);
}

void git_credential_refuse(struct client *client, const struct repo *repo, struct error *reason)
{
    const char *owner = json_text_at(json_object_get(client->broker->brief, "policy"), "owner");
    if (repo && owner)
        error_set(reason, "%s (policy owner: %s)", reason->text, owner);
    ledger_deny(&client->broker->ledger,
                json_pack("{ss ss* ss* so so}", "what", "credential", "forge", repo ? repo->host : NULL,
                          "repo", repo ? repo->path : NULL, "reason", json_printable(reason->text),
                          "requester", requester_of(client)));
    desk_refuse(client, reason->text);
}

static void on_borrowed(void *data, const struct lease *lease, const char *refusal)
{
    if (!lease) {
        desk_refuse(data, refusal);
        return;
    }
    AUTO_BUF struct buf fields = BUF(WIRE_MESSAGE_MAX);
    AUTO_FREE char *expiry = xasprintf("%lld", (long long)lease->expires_at);
    wire_add(&fields, "username", lease->credential.username);
    wire_add(&fields, "password", lease->credential.secret.data);
    wire_add(&fields, "password_expiry_utc", expiry);
    desk_reply(data, &fields);
}

static void reply_with_stand_in(struct client *client, const json_t *loan)
{
    AUTO_BUF struct buf fields = BUF(WIRE_MESSAGE_MAX);
    wire_add(&fields, "username", "x-access-token");
    wire_add(&fields, "password", json_text_at(loan, "stand_in"));
    desk_reply(client, &fields);
}

void git_credential_get(struct client *client, const struct desk_request *request)
{
    struct broker *broker = client->broker;
    struct repo repo;
    struct error error;
    bool named = git_requested_repo(request, &repo, &error) == 0;
    int index = named ? find_loan(broker->brief, &repo) : -1;
    const json_t *loan =
        index < 0 ? NULL : json_array_get(json_object_get(broker->brief, "loans"), (size_t)index);
    if (loan && !text_equal(json_text_at(loan, "deliver"), "token")) {
        reply_with_stand_in(client, loan);
        return;
    }
    if (loan) {
        if (broker_borrow(broker, (size_t)index, requester_of(client), on_borrowed, client))
            desk_notice(client, APPROVAL_NOTICE);
        return;
    }
    if (named)
        explain_refusal(broker->brief, &repo, &error);
    git_credential_refuse(client, named ? &repo : NULL, &error);
}

void git_credential_erase(struct client *client, const struct desk_request *request)
{
    struct repo repo;
    struct error error;
    int index = git_requested_repo(request, &repo, &error) < 0 ? -1 : find_loan(client->broker->brief, &repo);
    if (index >= 0 && request->password)
        lender_rejected(client->broker->lender, (size_t)index, request->password);
    desk_reply(client, NULL);
}
