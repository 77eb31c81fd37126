#include "providers/aws_api.h"

#include "common/text.h"
#include "providers/sigv4.h"

#include <inttypes.h>
#include <string.h>

#define SKEW_S 120

const char *const aws_passing_codes[] = {"IDPCommunicationError",
                                         "PriorRequestNotComplete",
                                         "RequestLimitExceeded",
                                         "RequestThrottled",
                                         "RequestThrottledException",
                                         "RequestTimeout",
                                         "RequestTimeoutException",
                                         "SlowDown",
                                         "ThrottledException",
                                         "Throttling",
                                         "ThrottlingException",
                                         "TooManyRequestsException",
                                         NULL};

const char *aws_error_code(const struct http_reply *reply)
{
    const char *type = json_text_at(reply->json, "__type");
    if (!type)
        return json_text_at(reply->json, "Error.Code");
    return strchr(type, '#') ? strchr(type, '#') + 1 : type;
}

/* The partitions that have a domain of their own, by how their regions' names begin. */
static const struct {
    const char *regions, *domain;
} partitions[] = {
    {"cn-", "amazonaws.com.cn"}, {"eusc-", "amazonaws.eu"},     {"eu-isoe-", "cloud.adc-e.uk"},
    {"us-iso-", "c2s.ic.gov"},   {"us-isob-", "sc2s.sgov.gov"}, {"us-isof-", "csp.hci.ic.gov"},
};

char *aws_url(const char *prefix, const char *region)
{
    const char *domain = "amazonaws.com";
    for (size_t i = 0; i < ARRAY_SIZE(partitions); i++)
        if (text_after(region, partitions[i].regions))
            domain = partitions[i].domain;
    return xasprintf("https://%s.%s.%s", prefix, region, domain);
}

static int call_at(const json_t *network, const struct aws_call *call, time_t when, struct http_reply *reply,
                   struct error *error)
{
    json_auto_t *headers =
        json_pack("{ss ss ss*}", "host", strrchr(call->url, '/') + 1, "content-type",
                  call->target ? "application/x-amz-json-1.1" : "application/x-www-form-urlencoded",
                  "x-amz-target", call->target);
    if (call->keys && sigv4_sign(&(struct sigv4_request){call->keys, call->region, call->service, when,
                                                         "POST", headers, call->body}) < 0)
        return fail(error, "cannot sign the request to %s; check that OpenSSL allows HMAC with SHA-256",
                    call->issuer->name);

    json_auto_t *kept = json_array();
    AUTO_FREE const char **lines = xcalloc(json_object_size(headers) + 1, sizeof(*lines));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (headers, name, value) {
        json_t *line = json_sprintf("%s: %s", name, json_string_value(value));
        lines[json_array_size(kept)] = json_string_value(line);
        json_array_append_new(kept, line);
    }
    AUTO_FREE char *url = xasprintf("%s/", call->url);
    struct http_request request = {.method = "POST", .url = url, .headers = lines, .body = call->body};
    return issuer_call(call->issuer, network, &request, reply, error);
}

int aws_call(const json_t *network, const struct aws_call *call, struct http_reply *reply,
             struct error *error)
{
    if (call_at(network, call, time(NULL), reply, error) == 0)
        return 0;
    time_t theirs = http_server_time(reply);
    bool skewed = call->keys && reply->status / 100 == 4 && imaxabs(theirs - time(NULL)) > SKEW_S;
    return skewed ? call_at(network, call, theirs, reply, error) : -1;
}
