/* How forges' tokens and static secrets arrive: the hosts where the gateway adds them, and their stand-ins.
 */
#include "common/io.h"
#include "common/network.h"
#include "common/policy/ceiling.h"
#include "common/policy/loans.h"
#include "common/policy/policy.h"
#include "common/repo.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <string.h>

#define RULE "the run's grant"

/* Where github.com sends archives, raw files, releases' files and LFS objects. */
static const char *const github_downloads[] = {"codeload.github.com",
                                               "github-cloud.githubusercontent.com",
                                               "github-cloud.s3.amazonaws.com",
                                               "lfs.github.com",
                                               "media.githubusercontent.com",
                                               "objects.githubusercontent.com",
                                               "raw.githubusercontent.com",
                                               "release-assets.githubusercontent.com",
                                               NULL};

/* Where it sends the logs and artifacts of workflows. Anyone could own another account at Azure. */
#define GITHUB_LOGS "*.actions.githubusercontent.com"
#define GITHUB_LOG_ACCOUNT "productionresultssa%d.blob.core.windows.net"
#define GITHUB_LOG_ACCOUNTS 20

/* HOST:PORT of a host as the policy writes it, which leaves 443 out. */
static struct endpoint_text with_port(const char *host)
{
    struct endpoint endpoint = {0};
    (void)endpoint_parse(host, strlen(host), &endpoint);
    if (endpoint.port == 0)
        endpoint.port = PORT_HTTPS;
    return endpoint_format(&endpoint, 0);
}

static int clash(const json_t *loan, const char *host, struct error *error)
{
    return fail(error,
                "%s: %s is both a forge of this run and the host of a static secret, or serves two forges; "
                "keep one of those grants (a personal token is a static provider with forge: github)",
                json_text_at(loan, "rule"), host);
}

static json_t *forge_site(const json_t *settings)
{
    const char *type = json_text_at(settings, "type");
    const char *dialect = text_equal(type, "github-app") ? "github" : json_text_or(settings, "forge", type);
    struct endpoint api;
    const char *base = NULL;
    if (endpoint_from_url(json_text_or(settings, "api_url", ""), &api, &base) < 0)
        return NULL;
    json_t *site = json_pack("{ss ss ss ss}", "forge", json_text_at(settings, "host"), "dialect", dialect,
                             "api_host", endpoint_format(&api, 0).text, "rest", base);
    int len = (int)(strlen(base) - (text_ends_with(base, "/v3") ? strlen("/v3") : 0));
    if (text_equal(dialect, "github"))
        json_object_set_new(site, "graphql", json_sprintf("%.*s/graphql", len, base));
    return site;
}

static void set_up_gh(struct plan *plan, const char *host, const char *stand_in)
{
    bool hosted = text_equal(host, REPO_DEFAULT_HOST) || text_ends_with(host, ".ghe.com");
    plan_set_variable(plan, hosted ? "GH_TOKEN" : "GH_ENTERPRISE_TOKEN", stand_in);
    /* gh takes a remote for GitHub's only on a host that it knows. */
    if (!text_equal(host, REPO_DEFAULT_HOST) && text_equal(host, policy_default_host(plan->policy)))
        plan_set_variable(plan, "GH_HOST", host);
}

static void allow_reading(struct plan *plan, const char *pattern)
{
    if (!ceiling_against_host(plan->policy, pattern))
        json_array_append_new(json_list_made(plan->network, "allow"),
                              json_pack("{ss ss sb}", "pattern", pattern, "rule", RULE, "read_only", true));
}

static void allow_workflow_logs(struct plan *plan)
{
    bool wanted = false;
    JSON_EACH (loan, plan->loans)
        wanted |= text_equal(json_text_at(loan, "host"), REPO_DEFAULT_HOST) &&
                  loan_permits(loan, "actions", "read");
    if (!wanted || json_flag_at(plan->network, "allow_any"))
        return;
    allow_reading(plan, GITHUB_LOGS);
    for (int i = 0; i < GITHUB_LOG_ACCOUNTS; i++) {
        AUTO_FREE char *account = xasprintf(GITHUB_LOG_ACCOUNT, i);
        allow_reading(plan, account);
    }
}

static int add_forge(struct plan *plan, const json_t *settings, const json_t *loan, struct error *error)
{
    const char *host = json_text_at(settings, "host");
    json_auto_t *site = forge_site(settings);
    if (!site)
        return fail(error, "%s: its provider has no API address; set api_url", json_text_at(loan, "rule"));
    json_t *sites = json_object_made(plan->network, "sites");
    struct endpoint_text git_host = with_port(host);
    bool known = json_object_get(sites, git_host.text);
    const char *const hosts[] = {git_host.text, json_text_at(site, "api_host"), NULL};
    STRV_EACH (key, hosts) {
        if (json_object_get(sites, key) && !json_equal(json_object_get(sites, key), site))
            return clash(loan, key, error);
        json_object_set(sites, key, site);
    }
    if (known)
        return 0;
    if (text_equal(json_text_at(site, "dialect"), "github"))
        set_up_gh(plan, host, json_text_at(loan, "stand_in"));
    if (text_equal(host, REPO_DEFAULT_HOST))
        STRV_EACH (name, github_downloads)
            allow_reading(plan, name);
    return 0;
}

static int add_secret(struct plan *plan, const json_t *settings, const json_t *loan, struct error *error)
{
    static const char *const keys[] = {"header", "prefix", "methods", "headers", NULL};
    const char *host = json_text_at(settings, "host");
    json_t *site = json_object_made(json_object_made(plan->network, "sites"), with_port(host).text);
    if (json_object_get(site, "forge"))
        return clash(loan, host, error);
    json_t *secret = json_pack("{sO}", "provider", json_object_get(loan, "provider"));
    STRV_EACH (key, keys)
        if (json_object_get(settings, key))
            json_object_set(secret, key, json_object_get(settings, key));
    json_array_append_new(json_list_made(site, "secrets"), secret);
    return plan_allow_host(plan, host, RULE, error);
}

int plan_delivery(struct plan *plan, struct error *error)
{
    JSON_EACH (loan, plan->loans) {
        const json_t *settings = policy_get(plan->policy, "providers", json_text_at(loan, "provider"));
        bool forge = provider_forge_host(settings);
        if (!forge && !text_equal(json_text_at(settings, "type"), "static"))
            continue;
        char random[33];
        if (random_hex(random, sizeof(random)) < 0)
            return fail_errno(error, "cannot make a stand-in");
        /* Claude Code remembers by its last 20 characters that a key was approved. */
        json_object_set_new(loan, "stand_in",
                            json_sprintf("stint-stand-in-%s%s", random, forge ? "" : "-not-the-real-secret"));
        if ((forge ? add_forge : add_secret)(plan, settings, loan, error) < 0)
            return -1;
        if (json_text_at(settings, "env"))
            plan_set_variable(plan, json_text_at(settings, "env"), json_text_at(loan, "stand_in"));
    }
    allow_workflow_logs(plan);
    return 0;
}
