/* Points the clouds' own clients at the run's loans. A run with no such loan gets nothing from here. */
#include "common/endpoint.h"
#include "common/init.h"
#include "common/io.h"
#include "common/path.h"
#include "common/policy/kind.h"
#include "common/policy/policy.h"
#include "common/source_ref.h"
#include "common/text.h"
#include "scrubber/plan/plan.h"

#include <string.h>

#define PORT_FIRST 23200
#define AWS_CONFIG INSIDE_FOLDER "/aws/config"
#define DOCKER_FOLDER INSIDE_FOLDER "/docker"
#define KUBE_CONFIG INSIDE_FOLDER "/kube/config"
#define WHY "settings for a cloud's clients"

struct cloud {
    struct plan *plan;
    char header[33]; /* What the endpoints expect from their clients. */
    struct buf *aws_config;
    json_t *registries, *kube;
};

int plan_cloud_hosts(struct plan *plan, struct error *error)
{
    JSON_EACH (loan, plan->loans)
        JSON_EACH (host, json_object_get(loan, "opens"))
            if (plan_allow_host(plan, json_string_value(host), "the run's grant", error) < 0)
                return -1;
    return 0;
}

static bool is_taken(const struct plan *plan, int port)
{
    JSON_EACH (listener, plan->listeners)
        if (json_number_at(listener, "port") == port)
            return true;
    return false;
}

/* Sets a variable to a place on the endpoint, and so has init open that. */
static void point_at_endpoint(struct plan *plan, const char *name, const char *scheme, const char *path)
{
    int port = PORT_FIRST;
    while (is_taken(plan, port))
        port++;
    json_object_set_new(plan->environment, INIT_CREDENTIAL_PORT, json_sprintf("%d", port));
    json_object_set_new(plan->environment, name, json_sprintf("%s127.0.0.1:%d%s", scheme, port, path));
}

static void set_default(struct plan *plan, const char *name, const char *value)
{
    if (!json_object_get(plan->environment, name))
        plan_set_variable(plan, name, value);
}

static void warn_if_set(struct plan *plan, const char *name, const char *provider)
{
    if (json_object_get(plan->environment, name))
        plan_notice(plan, "%s is let in, and clients will prefer it to the loan from %s", name, provider);
}

static struct buf *add_file(struct plan *plan, const char *path)
{
    struct mount *file = mounts_add(&plan->mounts, MOUNT_FILE, path, NULL, 0, WHY);
    file->mode = 0600;
    return &file->content;
}

static void add_profile(struct buf *config, const char *heading, const char *provider, const json_t *settings)
{
    buf_printf(config, "[%s]\nregion = %s\ncredential_process = " INSIDE_CREDENTIAL " aws %s\n", heading,
               json_text_at(settings, "region"), provider);
}

/* Both hooks: some agents drop variables whose names hold TOKEN, and some SDKs read no config file. */
static void set_up_aws(struct cloud *cloud, const json_t *loan, const json_t *settings)
{
    struct plan *plan = cloud->plan;
    const char *provider = json_text_at(loan, "provider");
    if (!cloud->aws_config) {
        cloud->aws_config = add_file(plan, AWS_CONFIG);
        add_profile(cloud->aws_config, "default", provider, settings);
        plan_set_variable(plan, "AWS_CONFIG_FILE", AWS_CONFIG);
        plan_set_variable(plan, "AWS_SHARED_CREDENTIALS_FILE", "/dev/null");
        point_at_endpoint(plan, "AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://", INIT_PATH_AWS);
        plan_set_variable(plan, "AWS_CONTAINER_AUTHORIZATION_TOKEN", cloud->header);
        warn_if_set(plan, AWS_ID_VARIABLE, provider);
    }
    AUTO_FREE char *heading = xasprintf("profile %s", provider);
    if (!text_equal(provider, "default"))
        add_profile(cloud->aws_config, heading, provider, settings);
}

static void set_up_gcp(struct cloud *cloud, const json_t *loan, const json_t *settings)
{
    /* Each client reads another, and looks for the real metadata address if its own is missing. */
    static const char *const names[] = {"GCE_METADATA_HOST", "GCE_METADATA_IP", "GCE_METADATA_ROOT", NULL};
    STRV_EACH (name, names)
        point_at_endpoint(cloud->plan, name, "", "");
    set_default(cloud->plan, "GOOGLE_CLOUD_PROJECT", json_text_at(settings, "project"));
    warn_if_set(cloud->plan, "GOOGLE_APPLICATION_CREDENTIALS", json_text_at(loan, "provider"));
}

static void set_up_azure(struct cloud *cloud, UNUSED const json_t *loan, UNUSED const json_t *settings)
{
    point_at_endpoint(cloud->plan, "IDENTITY_ENDPOINT", "http://", INIT_PATH_AZURE);
    plan_set_variable(cloud->plan, "IDENTITY_HEADER", cloud->header);
    set_default(cloud->plan, "AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential");
}

static void set_up_oidc(struct cloud *cloud, const json_t *loan, UNUSED const json_t *settings)
{
    json_t *environment = cloud->plan->environment;
    const char *provider = json_text_at(loan, "provider");
    const char *others = json_text_at(environment, INIT_TOKEN_FILES);
    if (!json_text_at(loan, "token_file"))
        return;
    json_object_set_new(environment, INIT_TOKEN_FILES,
                        json_sprintf("%s%s%s", others ? others : "", others ? " " : "", provider));
    json_object_set_new(environment, json_text_at(loan, "token_file"),
                        json_sprintf(INSIDE_TOKENS "/%s", provider));
}

static void add_cluster(json_t *kube, const char *provider, const char *cluster, const json_t *address)
{
    AUTO_FREE char *name = xasprintf("%s/%s", provider, cluster);
    json_array_append_new(json_list_made(kube, "clusters"),
                          json_pack("{ss s{ss ss*}}", "name", name, "cluster", "server",
                                    json_text_at(address, "server"), "certificate-authority-data",
                                    json_text_at(address, "ca_data")));
    json_array_append_new(json_list_made(kube, "users"),
                          json_pack("{ss s{s{ss ss ss s[sss]}}}", "name", name, "user", "exec", "apiVersion",
                                    "client.authentication.k8s.io/v1", "interactiveMode", "Never", "command",
                                    INSIDE_CREDENTIAL, "args", "kubectl", provider, cluster));
    json_array_append_new(json_list_made(kube, "contexts"),
                          json_pack("{ss s{ss ss}}", "name", name, "context", "cluster", name, "user", name));
    json_object_update_missing_new(
        kube, json_pack("{ss ss ss}", "apiVersion", "v1", "kind", "Config", "current-context", name));
}

static void add_containers(struct cloud *cloud, const json_t *loan)
{
    JSON_EACH (host, json_object_get(loan, "registries"))
        json_object_set_new(cloud->registries, json_string_value(host), json_string("stint"));
    const char *name = NULL;
    json_t *address = NULL;
    json_object_foreach (json_object_get(loan, "clusters"), name, address)
        add_cluster(cloud->kube, json_text_at(loan, "provider"), name, address);
}

static int add_hooks(const struct cloud *cloud, struct error *error)
{
    struct plan *plan = cloud->plan;
    AUTO_FREE char *program = program_path(CREDENTIAL_PROGRAM, error);
    if (!program)
        return -1;
    mounts_add(&plan->mounts, MOUNT_BIND, INSIDE_CREDENTIAL, program, 0, "stint's helper");
    mounts_add(&plan->mounts, MOUNT_LINK, INSIDE_BIN "/docker-credential-stint", INSIDE_CREDENTIAL, 0,
               "stint's helper");
    json_auto_t *docker = json_pack("{sO}", "credHelpers", cloud->registries);
    if (json_object_size(cloud->registries) > 0) {
        (void)json_add_line(add_file(plan, DOCKER_FOLDER "/config.json"), docker);
        plan_set_variable(plan, "DOCKER_CONFIG", DOCKER_FOLDER);
    }
    if (json_object_size(cloud->kube) > 0) {
        (void)json_add_line(add_file(plan, KUBE_CONFIG), cloud->kube);
        plan_set_variable(plan, "KUBECONFIG", KUBE_CONFIG);
    }
    return 0;
}

static int set_up(struct cloud *cloud, const json_t *loan, struct error *error)
{
    static const struct {
        const char *type;
        void (*set_up)(struct cloud *cloud, const json_t *loan, const json_t *settings);
    } clouds[] = {{"aws", set_up_aws}, {"gcp", set_up_gcp}, {"azure", set_up_azure}, {"oidc", set_up_oidc}};

    const json_t *settings = policy_get(cloud->plan->policy, "providers", json_text_at(loan, "provider"));
    const char *variable = json_text_at(loan, "token_file");
    if (variable && json_object_get(cloud->plan->environment, variable))
        return fail(error, "%s: %s is already set inside; choose another variable for token_file",
                    json_text_at(loan, "rule"), variable);
    for (size_t i = 0; i < ARRAY_SIZE(clouds); i++) {
        if (!text_equal(clouds[i].type, provider_clients(settings)))
            continue;
        if (!cloud->header[0] && random_hex(cloud->header, sizeof(cloud->header)) < 0)
            return fail_errno(error, "cannot make a secret for the clouds' endpoints");
        clouds[i].set_up(cloud, loan, settings);
        add_containers(cloud, loan);
    }
    return 0;
}

/* A metadata server has one account, so a second loan could not be reached. */
static int check_one_google_account(const struct plan *plan, struct error *error)
{
    const char *first = NULL;
    JSON_EACH (loan, plan->loans) {
        const char *name = json_text_at(loan, "provider");
        if (!text_equal(provider_clients(policy_get(plan->policy, "providers", name)), "gcp"))
            continue;
        if (first && !json_object_get(loan, "registries") && !json_object_get(loan, "clusters"))
            return fail(
                error,
                "%s: Google's clients would find only the account of %s; remove one of the two grants, "
                "or put last the one that is for registries and clusters",
                json_text_at(loan, "rule"), first);
        first = first ? first : name;
    }
    return 0;
}

int plan_cloud(struct plan *plan, struct error *error)
{
    json_auto_t *registries = json_object();
    json_auto_t *kube = json_object();
    struct cloud cloud = {.plan = plan, .registries = registries, .kube = kube};
    json_object_del(plan->environment, INIT_CREDENTIAL_PORT);
    json_object_del(plan->environment, INIT_TOKEN_FILES);
    if (check_one_google_account(plan, error) < 0)
        return -1;
    JSON_EACH (loan, plan->loans)
        if (set_up(&cloud, loan, error) < 0)
            return -1;
    return cloud.header[0] ? add_hooks(&cloud, error) : 0;
}
