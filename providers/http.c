#include "providers/http.h"

#include "common/address.h"
#include "common/io.h"
#include "common/network.h"
#include "common/progress.h"
#include "common/text.h"
#include "providers/roots.h"
#include "providers/stop.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <string.h>

#define HEADERS_MAX 128

struct transfer {
    CURL *curl;
    struct curl_slist *headers;
    struct curl_slist *connect_to;
    bool hit_metadata;
};

static void transfer_clear(struct transfer *transfer)
{
    curl_easy_cleanup(transfer->curl);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->connect_to);
}

/* What X509_STORE_set_default_paths trusts: OpenSSL's file and folder, or those that its variables name. */
static bool trust_system(X509_STORE *store)
{
    const char *file = getenv(X509_get_default_cert_file_env());
    AUTO_BUF struct buf pem = BUF(ROOTS_MAX);
    if (read_file(AT_FDCWD, file ? file : X509_get_default_cert_file(), &pem) == 0)
        roots_add(store, &pem);
    X509_LOOKUP *folder = X509_STORE_add_lookup(store, X509_LOOKUP_hash_dir());
    return folder && X509_LOOKUP_add_dir(folder, NULL, X509_FILETYPE_DEFAULT) > 0;
}

/* The roots are read once. A process has one `ca_file`. */
static X509_STORE *trusted_roots(const char *ca_file)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static X509_STORE *roots;
    pthread_mutex_lock(&lock);
    if (!roots) {
        roots = X509_STORE_new();
        if (roots && (!trust_system(roots) || (ca_file && !X509_STORE_load_file(roots, ca_file))))
            X509_STORE_free(TAKE(roots));
    }
    X509_STORE *result = roots;
    pthread_mutex_unlock(&lock);
    return result;
}

static CURLcode use_roots(UNUSED CURL *curl, void *context, void *roots)
{
    SSL_CTX_set1_cert_store(context, roots);
    return CURLE_OK;
}

static curl_socket_t open_socket(void *data, UNUSED curlsocktype purpose, struct curl_sockaddr *peer)
{
    struct transfer *transfer = data;
    struct sockaddr_in6 v6 = {.sin6_addr.s6_addr = {[10] = 0xff, [11] = 0xff}};
    const void *address = &peer->addr;
    if (peer->family == AF_INET6) {
        memcpy(&v6, address, sizeof(v6));
    } else {
        const struct sockaddr_in *v4 = address;
        memcpy(&v6.sin6_addr.s6_addr[12], &v4->sin_addr, sizeof(v4->sin_addr));
        v6.sin6_port = v4->sin_port;
    }
    if (address_classify(&v6.sin6_addr, ntohs(v6.sin6_port)) != ADDRESS_METADATA)
        return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
    transfer->hit_metadata = true;
    return CURL_SOCKET_BAD;
}

static size_t take_body(const char *bytes, size_t size, size_t count, void *reply)
{
    return buf_add(&((struct http_reply *)reply)->body, bytes, size * count) < 0 ? 0 : size * count;
}

static size_t take_header(const char *bytes, size_t size, size_t count, void *data)
{
    struct http_reply *reply = data;
    AUTO_FREE char *name = xstrndup(bytes, size * count);
    name[strcspn(name, "\r\n")] = '\0';
    char *value = strchr(name, ':');
    if (value && json_object_size(reply->headers) < HEADERS_MAX) {
        *value++ = '\0';
        text_lower(name);
        json_object_set_new(reply->headers, name, json_printable(value + strspn(value, " \t")));
    }
    return size * count;
}

static int check_stop(UNUSED void *data, UNUSED curl_off_t a, UNUSED curl_off_t b, UNUSED curl_off_t c,
                      UNUSED curl_off_t d)
{
    return stop_requested();
}

static int append(struct curl_slist **list, const char *line)
{
    struct curl_slist *longer = text_has_control(line, strlen(line)) ? NULL : curl_slist_append(*list, line);
    if (longer)
        *list = longer;
    return longer ? 0 : -1;
}

static int set_route(struct transfer *transfer, const json_t *network, const struct endpoint *target)
{
    struct endpoint instead;
    if (network_redirect(network, target, &instead)) {
        AUTO_FREE char *entry = xasprintf("::%s", endpoint_format(&instead, 0).text);
        if (append(&transfer->connect_to, entry) < 0)
            return -1;
    }
    const char *proxy = network_proxy_for(network, target);
    CURL *curl = transfer->curl;
    bool failed = curl_easy_setopt(curl, CURLOPT_CONNECT_TO, transfer->connect_to) ||
                  curl_easy_setopt(curl, CURLOPT_PROXY, proxy ? proxy : "") ||
                  curl_easy_setopt(curl, CURLOPT_NOPROXY, "") ||
                  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) ||
                  curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket) ||
                  curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer);
    return failed ? -1 : 0;
}

static int set_trust(CURL *curl, X509_STORE *roots)
{
    bool failed = curl_easy_setopt(curl, CURLOPT_CAINFO, NULL) ||
                  curl_easy_setopt(curl, CURLOPT_CAPATH, NULL) ||
                  curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
                  curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, use_roots) ||
                  curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, roots);
    return failed ? -1 : 0;
}

static int set_pem(CURL *curl, CURLoption option, const char *pem)
{
    struct curl_blob blob = {(void *)pem, pem ? strlen(pem) : 0, CURL_BLOB_COPY};
    return pem && curl_easy_setopt(curl, option, &blob) ? -1 : 0;
}

static int set_request(struct transfer *transfer, const struct http_request *request,
                       struct http_reply *reply)
{
    for (size_t i = 0; request->headers && request->headers[i]; i++)
        if (append(&transfer->headers, request->headers[i]) < 0)
            return -1;
    AUTO_BUF struct buf login = BUF(64 * KIB);
    if (request->bearer && (buf_printf(&login, "Authorization: Bearer %s", request->bearer) < 0 ||
                            append(&transfer->headers, login.data) < 0))
        return -1;

    CURL *curl = transfer->curl;
    bool failed =
        curl_easy_setopt(curl, CURLOPT_URL, request->url) ||
        curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method) ||
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers) ||
        (request->body && curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body)) ||
        set_pem(curl, CURLOPT_SSLCERT_BLOB, request->certificate) < 0 ||
        set_pem(curl, CURLOPT_SSLKEY_BLOB, request->certificate_key) < 0 ||
        curl_easy_setopt(curl, CURLOPT_USERAGENT, "stint/" STINT_VERSION) ||
        /* nghttp2 frees its copies of headers without erasing them. */
        curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) ||
        curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(curl, CURLOPT_TIMEOUT, request->timeout_s ? request->timeout_s : HTTP_TIMEOUT_S) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_stop) ||
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)request->see_through) ||
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body) ||
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply) ||
        curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header) ||
        curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply);
    return failed ? -1 : 0;
}

static int describe_failure(CURLcode code, const struct transfer *transfer, const char *host,
                            struct http_reply *reply, struct error *error)
{
    if (transfer->hit_metadata)
        return fail(error, "%s leads to a cloud metadata address, which stint never dials", host);
    if (reply->body.full)
        return fail(error, "the reply from %s is larger than %zu bytes; check that this is the right address",
                    host, HTTP_REPLY_MAX);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return fail(error,
                    "the certificate of %s is not trusted; if a private CA signed it, set network.ca_file",
                    host);
    if (code == CURLE_SSL_CERTPROBLEM)
        return fail(error, "the client certificate and its key are not a pair in PEM; correct them");
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return fail(error, "the run ended");
    reply->transient = code != CURLE_OPERATION_TIMEDOUT;
    return fail(error, "no answer from %s: %s; check the network and network.proxy", host,
                curl_easy_strerror(code));
}

static _Thread_local unsigned unrefused_posts;

unsigned http_unrefused_posts(void)
{
    return unrefused_posts;
}

/* A 5xx is no refusal: a front end may give it after the work has been done. */
static bool may_have_acted(CURL *curl)
{
    long sent = 0;
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return sent > 0 && status / 100 != 3 && status / 100 != 4;
}

int http_send(const json_t *network, const struct http_request *request, struct http_reply *reply,
              struct error *error)
{
    http_reply_clear(reply);
    reply->headers = json_object();
    struct endpoint target;
    const char *path = NULL;
    if (endpoint_from_url(request->url, &target, &path) < 0 || endpoint_is_metadata(&target))
        return fail(error, "the issuer's address is not valid; correct it in the policy");
    X509_STORE *roots = trusted_roots(json_text_at(network, "ca_file"));
    if (!roots)
        return fail(error, "cannot read the certificates in network.ca_file; it must hold PEM certificates");

    CLEANUP(transfer_clear) struct transfer transfer = {.curl = curl_easy_init()};
    if (!transfer.curl || set_route(&transfer, network, &target) < 0 || set_trust(transfer.curl, roots) < 0 ||
        set_request(&transfer, request, reply) < 0)
        return fail(error, "cannot prepare a request to %s; stint needs a libcurl that is built on OpenSSL",
                    target.host);
    AUTO_FREE char *wait = xasprintf("waiting for %s", target.host);
    PROGRESS(wait);
    CURLcode code = curl_easy_perform(transfer.curl);
    unrefused_posts +=
        request->see_through && text_equal(request->method, "POST") && may_have_acted(transfer.curl);
    if (code != CURLE_OK)
        return describe_failure(code, &transfer, target.host, reply, error);
    curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, &reply->status);
    reply->json = json_parse_object(buf_text(&reply->body), reply->body.len);
    return 0;
}

time_t http_server_time(const struct http_reply *reply)
{
    time_t stated = curl_getdate(json_text_or(reply->headers, "date", ""), NULL);
    return stated > 0 ? stated : time(NULL);
}

void http_reply_clear(struct http_reply *reply)
{
    json_decref(reply->headers);
    json_decref(reply->json);
    buf_clear(&reply->body);
    *reply = (struct http_reply){.body = BUF(HTTP_REPLY_MAX)};
}
