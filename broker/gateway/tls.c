#include "broker/gateway/tls.h"

#include "common/io.h"
#include "common/text.h"
#include "providers/roots.h"

#include <event2/bufferevent_ssl.h>
#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <string.h>

static const unsigned char http_1_1[] = "\x08http/1.1";

struct tls {
    SSL_CTX *client;
    struct buf roots; /* Until the first connection. */
};

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Many peers hang up with no alert. HTTP's framing shows whether a message is whole. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    return context;
}

struct tls *tls_new(const json_t *network, struct error *error)
{
    SSL_CTX *client = new_context(TLS_client_method());
    if (!client || SSL_CTX_set_alpn_protos(client, http_1_1, sizeof(http_1_1) - 1) != 0) {
        error_set(error, "cannot start OpenSSL; check its configuration");
        return NULL;
    }
    SSL_CTX_set_verify(client, SSL_VERIFY_PEER, NULL);
    X509_STORE_set_flags(SSL_CTX_get_cert_store(client), X509_V_FLAG_PARTIAL_CHAIN);

    struct tls *tls = xcalloc(1, sizeof(*tls));
    *tls = (struct tls){.client = client, .roots = BUF(ROOTS_MAX)};
    /* A file that cannot be read only means less trust, which a failed handshake reports. */
    JSON_EACH (path, json_object_get(network, "roots"))
        if (read_file(AT_FDCWD, json_string_value(path), &tls->roots) == 0)
            buf_add_char(&tls->roots, '\n');
    return tls;
}

static X509 *read_certificate(const char *text)
{
    BIO *bio = BIO_new_mem_buf(text, -1);
    X509 *certificate = bio ? PEM_read_bio_X509(bio, NULL, NULL, (char[]){""}) : NULL;
    BIO_free(bio);
    return certificate;
}

/* The context's one certificate is for the host that was connected to, so the name must be that one. */
static int check_name(SSL *ssl, int *alert, void *is_address)
{
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    X509 *certificate = SSL_CTX_get0_certificate(SSL_get_SSL_CTX(ssl));
    struct endpoint named;
    if (name ? endpoint_parse(name, strlen(name), &named) == 0 && named.port == 0 &&
                   (named.is_address ? X509_check_ip_asc(certificate, named.host, 0)
                                     : X509_check_host(certificate, named.host, 0, 0, NULL)) == 1
             : is_address != NULL)
        return SSL_TLSEXT_ERR_OK;
    SSL_set_app_data(ssl, ssl);
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

bool tls_was_misnamed(struct bufferevent *conn)
{
    return SSL_get_app_data(bufferevent_openssl_get_ssl(conn)) != NULL;
}

static int choose_protocol(UNUSED SSL *ssl, const unsigned char **chosen, unsigned char *len,
                           const unsigned char *offered, unsigned offered_len, UNUSED void *context)
{
    return SSL_select_next_proto((unsigned char **)chosen, len, http_1_1, sizeof(http_1_1) - 1, offered,
                                 offered_len) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

SSL_CTX *tls_context_for(const struct endpoint *host, const json_t *pem)
{
    SSL_CTX *context = new_context(TLS_server_method());
    X509 *certificate = read_certificate(json_text_or(pem, "certificate", ""));
    BIO *bio = BIO_new_mem_buf(json_text_or(pem, "key", ""), -1);
    EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, NULL, (char[]){""}) : NULL;
    bool usable = context && certificate && key && SSL_CTX_use_certificate(context, certificate) == 1 &&
                  SSL_CTX_use_PrivateKey(context, key) == 1;
    EVP_PKEY_free(key);
    BIO_free(bio);
    X509_free(certificate);
    if (!usable) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_tlsext_servername_callback(context, check_name);
    SSL_CTX_set_tlsext_servername_arg(context, host->is_address ? context : NULL);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    return context;
}

static SSL *new_ssl(SSL_CTX *context)
{
    SSL *ssl = SSL_new(context);
    if (!ssl)
        abort(); /* Out of memory. */
    return ssl;
}

static void replace(struct bufferevent **conn, SSL *ssl, enum bufferevent_ssl_state state)
{
    struct event_base *events = bufferevent_get_base(*conn);
    int fd = bufferevent_getfd(*conn);
    bufferevent_disable(*conn, EV_READ | EV_WRITE);
    bufferevent_setfd(*conn, -1);
    conn_close(conn);
    SSL_set_fd(ssl, fd);
    *conn = bufferevent_openssl_socket_new(events, fd, ssl, state, BEV_OPT_CLOSE_ON_FREE);
    conn_send_in_bulk(*conn);
    bufferevent_openssl_set_allow_dirty_shutdown(*conn, 1);
}

/* A client need not wait for the answer to its CONNECT, so its hello may have been read already. */
static void feed_early_bytes(SSL *ssl, struct bufferevent *conn)
{
    BIO *early = BIO_new(BIO_s_mem());
    BIO_write(early, evbuffer_pullup(bufferevent_get_input(conn), -1), (int)conn_unread(conn));
    SSL_set_bio(ssl, early, BIO_new_socket(bufferevent_getfd(conn), BIO_NOCLOSE));
    (void)SSL_accept(ssl);
    ERR_clear_error();
}

void tls_accept(SSL_CTX *context, struct bufferevent **conn)
{
    SSL *ssl = new_ssl(context);
    bool early = conn_unread(*conn) > 0;
    if (early)
        feed_early_bytes(ssl, *conn);
    /* To libevent, "accepting" means starting anew. A read carries on with a handshake just as well. */
    replace(conn, ssl, early ? BUFFEREVENT_SSL_OPEN : BUFFEREVENT_SSL_ACCEPTING);
}

void tls_connect(struct tls *tls, const struct endpoint *target, struct bufferevent **conn)
{
    roots_add(SSL_CTX_get_cert_store(tls->client), &tls->roots);
    buf_clear(&tls->roots);
    SSL *ssl = new_ssl(tls->client);
    AUTO_FREE char *name = xstrdup(target->host);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    if (target->is_address ? !X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name)
                           : !SSL_set1_host(ssl, name) || !SSL_set_tlsext_host_name(ssl, name))
        abort(); /* Out of memory. */
    replace(conn, ssl, BUFFEREVENT_SSL_CONNECTING);
}

const char *tls_failure(struct bufferevent *conn)
{
    long verdict = SSL_get_verify_result(bufferevent_openssl_get_ssl(conn));
    const char *reason = ERR_reason_error_string(bufferevent_get_openssl_error(conn));
    return verdict != X509_V_OK ? X509_verify_cert_error_string(verdict) : reason ? reason : "it hung up";
}
