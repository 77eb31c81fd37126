#include "providers/sigv4.h"

#include "common/digest.h"
#include "common/text.h"
#include "providers/encode.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define DAY_LEN 8

/* The parts of a request in the form in which they are signed. */
struct canonical {
    char time[sizeof("20150830T123600Z")];
    struct buf scope, names, headers;
};

static void canonical_clear(struct canonical *canonical)
{
    buf_clear(&canonical->scope);
    buf_clear(&canonical->names);
    buf_clear(&canonical->headers);
}

static struct canonical canonical_new(const struct sigv4_request *request)
{
    struct canonical made = {.scope = BUF(KIB), .names = BUF(KIB), .headers = BUF(REQUEST_BODY_MAX)};
    struct tm parts;
    if (gmtime_r(&request->when, &parts))
        (void)strftime(made.time, sizeof(made.time), "%Y%m%dT%H%M%SZ", &parts);
    buf_printf(&made.scope, "%.*s/%s/%s/aws4_request", DAY_LEN, made.time, request->region, request->service);
    return made;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list_headers(struct canonical *canonical, json_t *headers)
{
    AUTO_FREE const char **names = xcalloc(json_object_size(headers) + 1, sizeof(*names));
    size_t count = 0;
    for (void *at = json_object_iter(headers); at; at = json_object_iter_next(headers, at))
        names[count++] = json_object_iter_key(at);
    qsort(names, count, sizeof(*names), compare_names);
    for (size_t i = 0; i < count; i++) {
        buf_printf(&canonical->names, "%s%s", i > 0 ? ";" : "", names[i]);
        buf_printf(&canonical->headers, "%s:%s\n", names[i], json_text_or(headers, names[i], ""));
    }
}

/* Replaces `key` by the HMAC of `text` under it. */
static int chain(struct buf *key, const char *text, size_t len)
{
    unsigned char mac[SHA256_DIGEST_LENGTH];
    bool done = HMAC(EVP_sha256(), key->data, (int)key->len, (const unsigned char *)text, len, mac, NULL);
    buf_truncate(key, 0);
    int r = done ? buf_add(key, mac, sizeof(mac)) : -1;
    explicit_bzero(mac, sizeof(mac));
    return r;
}

static int sign(const struct sigv4_request *request, const struct canonical *canonical, const char *query,
                struct digest *signature)
{
    AUTO_BUF struct buf whole = BUF(2 * REQUEST_BODY_MAX);
    AUTO_BUF struct buf summary = BUF(2 * KIB);
    AUTO_BUF struct buf key = BUF(REQUEST_BODY_MAX);
    buf_printf(&whole, "%s\n/\n%s\n%s\n%s\n%s", request->method, query, buf_text(&canonical->headers),
               buf_text(&canonical->names), digest_of(request->body, strlen(request->body)).hex);
    buf_printf(&summary, ALGORITHM "\n%s\n%s\n%s", canonical->time, buf_text(&canonical->scope),
               digest_of(whole.data, whole.len).hex);
    buf_printf(&key, "AWS4%s", json_text_or(request->keys, "SecretAccessKey", ""));
    if (canonical->scope.full || canonical->names.full || canonical->headers.full || whole.full || key.full)
        return -1;

    for (const char *part = buf_text(&canonical->scope); *part; part += *part == '/') {
        size_t len = strcspn(part, "/");
        if (chain(&key, part, len) < 0)
            return -1;
        part += len;
    }
    if (chain(&key, summary.data, summary.len) < 0)
        return -1;
    text_hex(key.data, key.len, signature->hex);
    return 0;
}

int sigv4_sign(const struct sigv4_request *request)
{
    CLEANUP(canonical_clear) struct canonical canonical = canonical_new(request);
    json_object_set_new(request->headers, "x-amz-date", json_string(canonical.time));
    if (json_text_at(request->keys, "SessionToken"))
        json_object_set(request->headers, "x-amz-security-token",
                        json_object_get(request->keys, "SessionToken"));
    list_headers(&canonical, request->headers);
    struct digest signature;
    if (sign(request, &canonical, "", &signature) < 0)
        return -1;
    return json_object_set_new(request->headers, "authorization",
                               json_sprintf(ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                                            json_text_or(request->keys, "AccessKeyId", ""),
                                            buf_text(&canonical.scope), buf_text(&canonical.names),
                                            signature.hex));
}

int sigv4_presign(const struct sigv4_request *request, unsigned expires_s, struct buf *query)
{
    CLEANUP(canonical_clear) struct canonical canonical = canonical_new(request);
    list_headers(&canonical, request->headers);
    AUTO_FREE char *who =
        xasprintf("%s/%s", json_text_or(request->keys, "AccessKeyId", ""), buf_text(&canonical.scope));
    form_add(query, "X-Amz-Algorithm", ALGORITHM);
    form_add(query, "X-Amz-Credential", who);
    form_add(query, "X-Amz-Date", canonical.time);
    buf_printf(query, "&X-Amz-Expires=%u", expires_s);
    form_add(query, "X-Amz-Security-Token", json_text_at(request->keys, "SessionToken"));
    form_add(query, "X-Amz-SignedHeaders", buf_text(&canonical.names));
    struct digest signature;
    if (sign(request, &canonical, buf_text(query), &signature) < 0)
        return -1;
    form_add(query, "X-Amz-Signature", signature.hex);
    return query->full ? -1 : 0;
}
