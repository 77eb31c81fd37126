#include "common/policy/service.h"

#include "common/endpoint.h"
#include "common/policy/policy.h"
#include "common/policy/store_keys.h"
#include "common/policy/who.h"
#include "common/text.h"

#include <string.h>

#define NAME_MAX_LEN 255
#define CONNECTIONS_DEFAULT 4096
#define CONNECTIONS_MOST 1000000
#define REQUEST_TIMEOUT_DEFAULT_S 10
#define DRAIN_TIMEOUT_DEFAULT_S 30
#define OCTO_REFRESH_DEFAULT_S 300

/* Not made normal: "iss" is compared as it is, and some issuers end theirs with a slash. */
static json_t *to_issuer_url(const char *text, const struct reader *reader)
{
    json_auto_t *normal = type_https_url.convert(text, reader);
    return normal && strlen(text) <= NAME_MAX_LEN ? json_string(text) : NULL;
}

const struct type type_issuer_url = {
    "an https:// URL with no login or query, exactly as its tokens have it in iss", .convert = to_issuer_url};

static json_t *to_word(const char *text, UNUSED const struct reader *reader)
{
    return text[0] && !strchr(text, ' ') && strlen(text) <= NAME_MAX_LEN ? json_string(text) : NULL;
}

static json_t *to_listen(const char *text, UNUSED const struct reader *reader)
{
    const char *colon = strrchr(text, ':');
    struct endpoint address;
    uint64_t port = 0;
    if (!colon || text_to_number(colon + 1, UINT16_MAX, &port) < 0 ||
        endpoint_parse(text, (size_t)(colon - text), &address) < 0 || !address.is_address ||
        address.port != 0)
        return NULL;
    return json_pack("{ss sI}", "address", address.host, "port", (json_int_t)port);
}

static json_t *to_connections(const char *text, UNUSED const struct reader *reader)
{
    return count_up_to(text, CONNECTIONS_MOST);
}

static const struct type type_word = {"one word of up to 255 characters", .convert = to_word};

static const struct field issuer_fields[] = {
    {.name = "url", &type_issuer_url, .required = true},
    {.name = "audience", LIST_OF(&type_word)},
    {.name = "keys", &type_path},
    {.name = "refresh", &type_duration},
    {.name = "max_age", &type_duration},
    {.name = "user_claim", &type_word},
    {.name = "github_login_claim", &type_word},
    {0},
};

static json_t *read_issuer(struct reader *reader, const struct node *node)
{
    if (node->kind == NODE_MAP)
        return schema_read_fields(reader, node, TABLES(issuer_fields));
    json_t *url = schema_read(reader, node, &type_issuer_url);
    return url ? json_pack("{so}", "url", url) : NULL;
}

static const struct field tls_fields[] = {
    {.name = "cert", &type_path, .required = true},
    {.name = "key", &type_secret, .required = true},
    {.name = "client_ca", &type_path},
    {.name = "crl", &type_path},
    {0},
};

static const struct field login_fields[] = {
    {.name = "issuer", &type_issuer_url, .required = true},
    {.name = "client_id", &type_word, .required = true},
    {.name = "scopes", LIST_OF(&type_word)},
    {0},
};

static const struct type type_issuer = {
    .read = read_issuer, .forms = FORMS(&type_issuer_url, &(const struct type){.fields = issuer_fields})};

static const struct field section_fields[] = {
    {.name = "listen",
     &(const struct type){"ADDRESS:PORT, such as 0.0.0.0:8443 or \"[::]:8443\"", .convert = to_listen},
     .required = true},
    {.name = "domain", &type_word, .required = true},
    {.name = "tls", &(const struct type){.fields = tls_fields}},
    {.name = "behind_proxy", &type_flag},
    {.name = "issuers", LIST_OF(&type_issuer)},
    {.name = "login", &(const struct type){.fields = login_fields}},
    {.name = "operators", &type_who},
    {.name = "connections", &(const struct type){"a number from 1 to 1000000", .convert = to_connections}},
    {.name = "request_timeout", &type_duration},
    {.name = "drain_timeout", &type_duration},
    {.name = "octo_sts", &type_flag},
    {.name = "octo_sts_refresh", &type_duration},
    {0},
};

static const struct field *const section_tables[] = {
    section_fields,
    store_fields,
    NULL,
};

const json_t *service_issuer(const json_t *section, const char *url)
{
    JSON_EACH (issuer, json_object_get(section, "issuers"))
        if (text_equal(json_text_at(issuer, "url"), url))
            return issuer;
    return NULL;
}

static int check_transport(struct reader *reader, const struct node *node, const json_t *section)
{
    const json_t *tls = json_object_get(section, "tls");
    if (!tls && !json_flag_at(section, "behind_proxy"))
        return schema_reject(
            reader, node, "tls",
            "is missing; add {cert, key}, or write \"behind_proxy: true\" if a proxy in front "
            "ends TLS");
    if (json_object_get(tls, "crl") && !json_object_get(tls, "client_ca"))
        return schema_reject(reader, node, "tls", "has crl, which has no effect without client_ca; add that");
    if (json_object_get(tls, "client_ca") && json_flag_at(section, "behind_proxy"))
        return schema_reject(
            reader, node, "behind_proxy",
            "would make the proxy's certificate every caller's; remove it, or tls.client_ca");
    return 0;
}

static int check_issuers(struct reader *reader, const struct node *node, const json_t *section)
{
    const json_t *login = json_object_get(section, "login");
    JSON_EACH (issuer, json_object_get(section, "issuers"))
        if (service_issuer(section, json_text_at(issuer, "url")) != issuer)
            return schema_reject(reader, node, "issuers", "lists one URL twice; keep one");
    if (login && !service_issuer(section, json_text_at(login, "issuer")))
        return schema_reject(reader, node, "login",
                             "names an issuer that is not in service.issuers; add it there");
    return 0;
}

/* So that a run under the same policy keeps these files and variables out of its sandbox. */
static json_t *list_secrets(const struct reader *reader, const struct node *node, const json_t *section)
{
    json_auto_t *references =
        json_pack("[O*O*]", policy_get(section, "tls", "key"), json_object_get(section, "database"));
    json_array_extend(references, json_object_get(section, "seal_keys"));
    json_t *secrets = json_array();
    JSON_EACH (reference, references)
        json_array_append_new(secrets,
                              json_pack("{ss ss sO so}", "provider", "the service", "key", "service",
                                        "reference", reference, "place", schema_place(reader, node, NULL)));
    return secrets;
}

static json_t *read_section(struct reader *reader, const struct node *node)
{
    /* Merging two would join one's issuers to the other's operators. */
    if (json_object_get(reader->outer, "service"))
        return schema_fail(reader, node, NULL, "%s has this section already; keep one", POLICY_SITE_FILE);
    json_auto_t *section = schema_read_fields(reader, node, section_tables);
    if (!section || check_transport(reader, node, section) < 0 || check_issuers(reader, node, section) < 0)
        return NULL;
    json_object_update_missing_new(section, json_pack("{si si si si}", "connections", CONNECTIONS_DEFAULT,
                                                      "request_timeout", REQUEST_TIMEOUT_DEFAULT_S,
                                                      "drain_timeout", DRAIN_TIMEOUT_DEFAULT_S,
                                                      "octo_sts_refresh", OCTO_REFRESH_DEFAULT_S));
    json_object_set_new(section, "secrets", list_secrets(reader, node, section));
    json_t *login = json_object_get(section, "login");
    if (login)
        json_object_update_missing_new(login, json_pack("{s[ss]}", "scopes", "openid", "offline_access"));
    return TAKE(section);
}

const struct type type_service = {.read = read_section, .tables = section_tables};

static int check_who(const json_t *section, json_t *who, struct error *error)
{
    JSON_EACH (rule, who) {
        const char *issuer = json_text_at(rule, "issuer");
        bool certificate = text_equal(issuer, WHO_CERTIFICATE);
        if (certificate ? !policy_get(section, "tls", "client_ca") : !service_issuer(section, issuer))
            return fail(error, "%s: fits nobody; %s", json_text_at(rule, "place"),
                        certificate ? "set service.tls.client_ca"
                                    : "list exactly this URL in service.issuers");
    }
    return 0;
}

int service_check(const json_t *policy, struct error *error)
{
    const json_t *section = json_object_get(policy, "service");
    if (!section)
        return fail(error,
                    "the policy has no `service` section; add one, or name another file with --config");
    JSON_EACH (grant, json_object_get(policy, "grants"))
        if (check_who(section, json_object_get(grant, "who"), error) < 0)
            return -1;
    return check_who(section, json_object_get(section, "operators"), error);
}
