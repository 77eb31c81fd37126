#include "common/policy/sections.h"

#include "common/address.h"
#include "common/network.h"
#include "common/policy/approve.h"
#include "common/policy/audit_section.h"
#include "common/policy/kind.h"
#include "common/policy/service.h"
#include "common/text.h"

#include <string.h>

static json_t *to_version(const char *text, UNUSED const struct reader *reader)
{
    return text_equal(text, "1") ? json_integer(POLICY_VERSION) : NULL;
}

static json_t *to_host_and_port(const char *text, UNUSED const struct reader *reader)
{
    struct endpoint endpoint;
    if (endpoint_parse(text, strlen(text), &endpoint) < 0 || endpoint.port == 0 ||
        endpoint_is_metadata(&endpoint))
        return NULL;
    return json_string(endpoint_format(&endpoint, 0).text);
}

static json_t *to_proxy(const char *text, UNUSED const struct reader *reader)
{
    struct endpoint proxy;
    const char *login = NULL;
    size_t len = 0;
    return text_equal(text, "none") || network_parse_proxy(text, &proxy, &login, &len) == 0
               ? json_string(text)
               : NULL;
}

static json_t *to_hide_pattern(const char *text, UNUSED const struct reader *reader)
{
    return text[0] && text[0] != '~' && text[0] != '!' && !strstr(text, "../") ? json_string(text) : NULL;
}

static json_t *to_signing_key(const char *text, UNUSED const struct reader *reader)
{
    return text[0] && text[0] != '-' ? json_string(text) : NULL;
}

static json_t *to_variable_pattern(const char *text, UNUSED const struct reader *reader)
{
    return text_made_of(text, TEXT_ALNUM "_*") ? json_string(text) : NULL;
}

static const struct type type_version = {"1, the only version that this release reads",
                                         .convert = to_version};
static const struct type type_host_and_port = {"HOST:PORT, and not a metadata service",
                                               .convert = to_host_and_port};

static const struct field network_fields[] = {
    {.name = "allow", LIST_OF(&type_host_pattern)},
    {.name = "allow_any", &type_flag},
    {.name = "ask", LIST_OF(&type_host_pattern)},
    {.name = "ca_file", &type_path},
    {.name = "proxy", &(const struct type){"http://HOST:PORT, or none", .convert = to_proxy}},
    {.name = "connect_to", &(const struct type){.key = &type_host_and_port, .item = &type_host_and_port}},
    {0},
};

static const struct type type_hide_pattern = {"a pattern within the workspace, such as \"secrets/**\"",
                                              .convert = to_hide_pattern};

static const struct field sandbox_fields[] = {
    {.name = "env", LIST_OF(&type_variable)},
    {.name = "set_env", &(const struct type){.key = &type_variable, .item = &type_text}},
    {.name = "read", LIST_OF(&type_path)},
    {.name = "write", LIST_OF(&type_path)},
    {.name = "hide", LIST_OF(&type_hide_pattern)},
    {.name = "host_ports", LIST_OF(&type_port)},
    {.name = "publish", LIST_OF(&type_port)},
    {.name = "profiles", LIST_OF(&type_text)},
    {.name = "nested", &type_flag},
    {0},
};

static const struct field signing_fields[] = {
    {.name = "format",
     &(const struct type){"ssh or openpgp", .choices = (const char *const[]){"ssh", "openpgp", NULL}},
     .required = true},
    {.name = "key",
     &(const struct type){"an SSH key's path, or an OpenPGP key's id", .convert = to_signing_key},
     .required = true},
    {0},
};

static const struct type type_variable_pattern = {"a variable's name, where * stands for any text",
                                                  .convert = to_variable_pattern};
static const struct type type_delivery = {"proxy or token",
                                          .choices = (const char *const[]){"proxy", "token", NULL}};

static const struct field ceiling_fields[] = {
    {.name = "hosts", LIST_OF(&type_host_pattern)}, {.name = "read", LIST_OF(&type_path)},
    {.name = "write", LIST_OF(&type_path)},         {.name = "env", LIST_OF(&type_variable_pattern)},
    {.name = "publish", LIST_OF(&type_port)},       {.name = "nested", &type_flag},
    {.name = "permissions", &type_permissions},     {.name = "ttl", &type_duration},
    {.name = "deliver", LIST_OF(&type_delivery)},   {0},
};

static const struct field everywhere[] = {
    {.name = "version", &type_version, .required = true},
    {.name = "sandbox", &(const struct type){.fields = sandbox_fields}},
    {0},
};

static const struct field outside_workspace[] = {
    {.name = "owner", &type_text},
    {.name = "providers", &type_providers},
    {.name = "grants", &type_grants},
    {.name = "network", &(const struct type){.fields = network_fields}},
    {.name = "approve", &type_approve},
    {.name = "signing", &(const struct type){.fields = signing_fields}},
    {.name = "audit", &type_audit},
    {.name = "service", &type_service},
    {0},
};

static const struct field in_workspace[] = {
    {.name = "network",
     &(const struct type){.fields =
                              (const struct field[]){{.name = "allow", LIST_OF(&type_host_pattern)}, {0}}}},
    {0},
};

static const struct field with_ceiling[] = {
    {.name = "ceiling", &(const struct type){.fields = ceiling_fields}},
    {0},
};

const struct type type_user_policy = {.tables = TABLES(everywhere, outside_workspace)};
const struct type type_site_policy = {.tables = TABLES(everywhere, outside_workspace, with_ceiling)};
const struct type type_workspace_policy = {.tables = TABLES(everywhere, in_workspace, with_ceiling)};
