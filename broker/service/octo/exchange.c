/* /sts/exchange, as octo-sts serves it: a trust policy in a repository says who gets a token for it. */

#include "broker/service/identify.h"
#include "broker/service/octo/cap.h"
#include "broker/service/octo/files.h"
#include "broker/service/octo/trust.h"
#include "broker/service/routes.h"
#include "broker/service/store/store.h"
#include "broker/service/tally.h"
#include "common/job_identity.h"
#include "common/policy/policy.h"
#include "common/repo.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

#define POLICY_REPO ".github"
#define ISSUER_LIST "trusted-token-issuers.yaml"
#define IDENTITY_MAX 200
#define RETRY_AFTER_S 2

/* gRPC's codes, with the statuses that its HTTP gateway gives them. */
struct verdict {
    int code;
    enum http_status status;
    const char *message; /* NULL where the caller may see the reason. */
};

static const struct verdict invalid = {3, HTTP_STATUS_BAD_REQUEST, NULL};
static const struct verdict not_found = {5, HTTP_STATUS_NOT_FOUND, "unable to find a valid trust policy"};
static const struct verdict denied = {7, HTTP_STATUS_FORBIDDEN, "the exchange is not permitted"};
static const struct verdict limited = {8, HTTP_STATUS_TOO_MANY_REQUESTS, "rate limit exceeded"};
static const struct verdict failed = {13, HTTP_STATUS_INTERNAL_SERVER_ERROR, "failed to get token"};
static const struct verdict unavailable = {14, HTTP_STATUS_SERVICE_UNAVAILABLE, "not now; try again"};
static const struct verdict unauthenticated = {16, HTTP_STATUS_UNAUTHORIZED, "unable to verify bearer token"};

struct exchange {
    struct request *request;
    bool whole_owner; /* The scope names no repository. */
    char *organisation_repo;
    json_t *loan;    /* Its "repo" holds the trust policy. */
    json_t *details; /* For the records: scope, identity, trust_policy, trust_policy_sha256, issuer_list. */
};

static void answer_error(struct request *request, const struct verdict *verdict, const char *reason)
{
    if ((verdict == &limited || verdict == &unavailable) && request->retry_after_s <= 0)
        request->retry_after_s = RETRY_AFTER_S;
    request_reply_json(
        request, verdict->status,
        json_pack("{si so s[]}", "code", verdict->code, "message",
                  json_sprintf("%s (request %s)", verdict->message ? verdict->message : reason, request->id),
                  "details"));
}

static void exchange_free(struct exchange *exchange)
{
    json_decref(exchange->loan);
    json_decref(exchange->details);
    free(exchange->organisation_repo);
    free(exchange);
}

static void refuse(struct exchange *exchange, const struct verdict *verdict, const char *reason)
{
    json_t *fields = json_pack("{so}", "reason", json_printable(reason));
    json_object_update(fields, exchange->details);
    request_record_refusal(exchange->request, fields);
    answer_error(exchange->request, verdict, NULL);
    exchange_free(exchange);
}

static void refuse_unread(struct exchange *exchange, const char *name, const struct file_answer *file)
{
    static const struct verdict *const verdicts[] = {[FILE_ABSENT] = &not_found,
                                                     [FILE_BARRED] = &denied,
                                                     [FILE_LIMITED] = &limited,
                                                     [FILE_FAILED] = &unavailable};
    AUTO_FREE char *reason = xasprintf("cannot read %s: %s", name, file->text);
    exchange->request->retry_after_s = file->retry_after_s;
    refuse(exchange, verdicts[file->outcome], reason);
}

static void on_lent(void *data, const struct store_answer *answer)
{
    static const struct verdict *const verdicts[] = {
        [STORE_INVALID] = &failed,  [STORE_DENIED] = &denied, [STORE_PENDING] = &unavailable,
        [STORE_LIMITED] = &limited, [STORE_FAILED] = &failed, [STORE_UNAVAILABLE] = &unavailable};
    struct request *request = ((struct exchange *)data)->request;
    exchange_free(data);
    request->retry_after_s = answer->retry_after_s;
    if (answer->outcome == STORE_OK)
        request_reply_json(request, HTTP_STATUS_OK, json_pack("{ss}", "token", answer->secret));
    else
        answer_error(request, answer->issuer_status == 422 ? &denied : verdicts[answer->outcome], NULL);
}

/* Its client revokes the token at GitHub, unseen, so no token is ever lent twice. */
static void mint(struct exchange *exchange, const json_t *trust)
{
    struct request *request = exchange->request;
    json_t *names = json_object_get(trust, "repositories");
    json_object_set(exchange->loan, "permissions", json_object_get(trust, "permissions"));
    if (json_array_size(names) > 0 || exchange->whole_owner)
        json_object_set_new(exchange->loan, "repositories", names ? json_incref(names) : json_array());
    struct error error;
    if (cap_apply(request->policy, request->caller->claims, exchange->loan, &error) < 0) {
        refuse(exchange, &denied, error.text);
        return;
    }
    store_lend(request->service->store,
               &(struct store_request){.id = request->id,
                                       .caller = request->caller->requester,
                                       .instance = request->caller->holder.hex,
                                       .loan = exchange->loan,
                                       .details = exchange->details,
                                       .fresh = true},
               on_lent, exchange);
}

static void on_trust_policy(void *data, const struct file_answer *file)
{
    struct exchange *exchange = data;
    const struct request *request = exchange->request;
    const char *name = json_text_at(exchange->details, "trust_policy");
    if (file->outcome != FILE_READ) {
        refuse_unread(exchange, name, file);
        return;
    }
    json_object_set_new(exchange->details, "trust_policy_sha256",
                        json_string(digest_of_text(file->text).hex));
    struct error error;
    json_auto_t *trust = trust_policy_parse(
        name, file->text, text_equal(json_text_at(exchange->loan, "repo"), exchange->organisation_repo),
        &error);
    const char *domain = json_string_value(policy_get(request->policy, "service", "domain"));
    if (!trust)
        refuse(exchange, &not_found, error.text);
    else if (trust_policy_match(trust, request->caller->claims, domain, &error) < 0)
        refuse(exchange, &denied, error.text);
    else
        mint(exchange, trust);
}

static int check_issuer(struct exchange *exchange, const char *text, struct error *error)
{
    json_auto_t *list = issuer_list_parse(ISSUER_LIST, text, error);
    if (!list)
        return -1;
    if (issuer_list_has(list, exchange->request->caller->issuer))
        return 0;
    if (!text_equal(json_text_at(list, "mode"), "audit"))
        return fail(error, "the owner's " ISSUER_LIST " does not list the issuer");
    return json_object_set_new(exchange->details, "issuer_list", json_string("would deny"));
}

static void on_issuer_list(void *data, const struct file_answer *file)
{
    struct exchange *exchange = data;
    AUTO_FREE char *name = xasprintf("%s.sts.yaml", json_text_at(exchange->details, "identity"));
    struct error error;
    if (file->outcome != FILE_READ && file->outcome != FILE_ABSENT)
        refuse_unread(exchange, ISSUER_LIST, file);
    else if (file->outcome == FILE_READ && check_issuer(exchange, file->text, &error) < 0)
        refuse(exchange, &denied, error.text);
    else
        octo_file_read(exchange->request, json_text_at(exchange->loan, "provider"),
                       json_text_at(exchange->loan, "repo"), name, on_trust_policy, exchange);
}

/* It becomes a path, which may lead into a folder but never out of one. */
static bool is_identity(const char *text)
{
    AUTO_FREE char *path = xasprintf("/%s", text);
    return text_made_of(text, TEXT_ALNUM "-_./") && strlen(text) <= IDENTITY_MAX && !strstr(path, "/./") &&
           !strstr(path, "/../") && !strstr(path, "//");
}

/* Finds the repository that holds the trust policy. */
static int read_scope(const char *scope, struct repo *repo)
{
    const char *slash = strchr(scope, '/');
    AUTO_FREE char *path = slash ? xstrdup(scope) : xasprintf("%s/" POLICY_REPO, scope);
    if ((slash && strchr(slash + 1, '/')) || repo_from_parts(REPO_DEFAULT_HOST, path, repo) < 0)
        return -1;
    return strcasecmp(repo->path, path) == 0 ? 0 : -1;
}

static void begin(struct request *request, const char *scope, const char *identity, const struct repo *repo)
{
    const char *provider = cap_provider(request->policy, request->caller->claims, repo->path,
                                        text_ends_with(repo->path, "/" POLICY_REPO));
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));
    *exchange = (struct exchange){
        .request = request,
        .whole_owner = !strchr(scope, '/'),
        .organisation_repo = xasprintf("%.*s/" POLICY_REPO, (int)strcspn(repo->path, "/"), repo->path),
        .details =
            json_pack("{ss ss ss so sO*}", "peer", request->peer, "scope", scope, "identity", identity,
                      "trust_policy", json_sprintf("%s/.github/chainguard/%s.sts.yaml", repo->path, identity),
                      "claims", request->caller->trail)};
    if (!provider) {
        refuse(
            exchange, &denied,
            "no grant with octo_sts is for this caller and repository, or there is no github-app provider");
        return;
    }
    exchange->loan = json_pack("{ss ss ss}", "provider", provider, "host",
                               json_text_at(policy_get(request->policy, "providers", provider), "host"),
                               "repo", repo->path);
    octo_file_read(request, provider, exchange->organisation_repo, ISSUER_LIST, on_issuer_list, exchange);
}

static void refuse_caller(struct request *request, const struct verdict *verdict, const char *reason)
{
    request_record_refusal(request, json_pack("{so}", "reason", json_printable(reason)));
    answer_error(request, verdict, NULL);
}

static void on_caller_checked(void *data, const struct store_answer *answer)
{
    struct request *request = data;
    bool plural = json_object_get(request->parameters, "scopes");
    const char *scope = request_parameter(request, plural ? "scopes" : "scope");
    const char *identity = request_parameter(request, "identity");
    struct repo repo;
    if (answer->outcome != STORE_OK)
        refuse_caller(request, answer->outcome == STORE_DENIED ? &denied : &unavailable, answer->reason);
    else if (!scope || read_scope(scope, &repo) < 0)
        answer_error(request, &invalid, "one scope must be provided: OWNER/NAME or OWNER");
    else if (!identity || !is_identity(identity))
        answer_error(request, &invalid, "one identity must be provided, made of letters, digits and -_./");
    else
        begin(request, scope, identity, &repo);
}

/* Reading a trust policy spends the App's limits, so a block counts before that. */
static void on_identified(struct request *request, enum identify_outcome outcome, const char *reason)
{
    if (outcome != IDENTIFIED)
        refuse_caller(request, outcome == IDENTIFY_REFUSED ? &unauthenticated : &unavailable, reason);
    else if (tally_is_spent(request))
        refuse_caller(request, &limited, TALLY_REASON);
    else
        store_check_caller(request->service->store, request->caller->requester, on_caller_checked, request);
}

static void handle(struct request *request)
{
    const char *token = request_bearer(request);
    json_auto_t *claims = unverified_claims(token);
    if (!token)
        answer_error(request, &unauthenticated, NULL);
    else if (!claims)
        answer_error(request, &invalid, "invalid bearer token");
    else
        identify(request, token, AUDIENCE_UNCHECKED, on_identified);
}

const struct service_route octo_routes[] = {
    {"/sts/exchange", HTTP_GET, ROUTE_OPEN, .handle = handle, .needs = "octo_sts"},
    {"/sts/exchange", HTTP_POST, ROUTE_OPEN, .handle = handle, .needs = "octo_sts"},
    {0},
};
