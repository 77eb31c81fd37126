#include "common/policy/cloud_kind.h"

#include "common/endpoint.h"
#include "common/pem.h"
#include "common/secret_ref.h"
#include "common/text.h"

#include <string.h>

json_t *text_if_made_of(const char *text, const char *characters, size_t least, size_t most)
{
    return text_made_of(text, characters) && strlen(text) >= least && strlen(text) <= most ? json_string(text)
                                                                                           : NULL;
}

static json_t *to_service_host(const char *text, const struct reader *reader)
{
    return strchr(text, '*') ? NULL : type_host.convert(text, reader);
}

const struct type type_service_host = {
    "one host in full, such as builds.s3.eu-west-1.amazonaws.com: a pattern would take in other people's "
    "servers",
    .convert = to_service_host};

static json_t *to_cluster_name(const char *text, UNUSED const struct reader *reader)
{
    return text[0] == '-' ? NULL : text_if_made_of(text, TEXT_ALNUM "-_", 1, 100);
}

static json_t *to_base64(const char *text, UNUSED const struct reader *reader)
{
    return text_if_made_of(text, TEXT_ALNUM "+/=", 4, SIZE_MAX);
}

static const struct field cluster_fields[] = {
    {.name = "server", &type_https_url, .required = true},
    {.name = "ca_data",
     &(const struct type){"the cluster's certificate-authority-data, in base64", .convert = to_base64}},
    {0},
};

const struct type type_clusters = {
    .key = &(const struct type){"the cluster's name", .convert = to_cluster_name},
    .item = &(const struct type){.fields = cluster_fields},
};

void cloud_note_source(const struct reader *reader, const struct node *node, json_t *settings,
                       const char *key)
{
    if (json_object_get(settings, key))
        json_object_set_new(json_object_made(settings, "secrets"), key, schema_place(reader, node, key));
}

void cloud_default(json_t *object, const char *key, json_t *value)
{
    json_auto_t *owned = value;
    if (!json_object_get(object, key))
        json_object_set(object, key, owned);
}

int cloud_refuse_empty(struct reader *reader, const struct node *node, const json_t *grant, const char *key)
{
    const json_t *value = json_object_get(grant, key);
    if (value && json_array_size(value) == 0 && json_object_size(value) == 0)
        return schema_reject(
            reader, node, key,
            "is empty or is plain text, and so would limit nothing; fill it in, or remove it");
    return 0;
}

void cloud_list_hosts(json_t *grant)
{
    json_t *hosts = json_list_made(grant, "opens");
    json_array_extend(hosts, json_object_get(grant, "hosts"));
    json_array_extend(hosts, json_object_get(grant, "registries"));
    const char *name = NULL;
    json_t *cluster = NULL;
    json_object_foreach (json_object_get(grant, "clusters"), name, cluster) {
        struct endpoint server;
        const char *path = NULL;
        if (endpoint_from_url(json_text_at(cluster, "server"), &server, &path) == 0)
            json_list_add(hosts, endpoint_format(&server, PORT_HTTPS).text);
    }
}

int cloud_check_rsa_key(const struct buf *secret, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    return pem_tidy_rsa_key(secret, &pem, error);
}
