#include "broker/service/tls_server.h"

#include "broker/service/certificate.h"
#include "providers/secret.h"

#include <openssl/err.h>
#include <openssl/pem.h>

/* For TLS 1.2: only those with forward secrecy and authenticated encryption, as TLS 1.3 has. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"
#define CLIENT_CHAIN_MAX (32 * KIB)
/* A connection's certificate is checked again after this long, since a list of revocations can expire. */
#define RECHECK_S 60

static const char *openssl_reason(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return reason ? reason : "it holds nothing usable";
}

static time_t time_of(const ASN1_TIME *when)
{
    struct tm parts;
    return ASN1_TIME_to_tm(when, &parts) == 1 ? timegm(&parts) : 0;
}

time_t tls_server_expiry(const SSL_CTX *context)
{
    return time_of(X509_get0_notAfter(SSL_CTX_get0_certificate(context)));
}

static int use_certificate(SSL_CTX *context, const char *path, struct error *error)
{
    if (SSL_CTX_use_certificate_chain_file(context, path) != 1)
        return fail(error, "service.tls.cert: cannot use %s: %s; it must be a readable chain in PEM", path,
                    openssl_reason());
    if (tls_server_expiry(context) <= time(NULL))
        return fail(error, "service.tls.cert: the certificate in %s has expired; renew it", path);
    return 0;
}

static int use_key(SSL_CTX *context, const char *reference, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    if (secret_read(reference, &pem, error) < 0)
        return fail(error, "service.tls.key: %s", error->text);
    BIO *bio = BIO_new_mem_buf(buf_text(&pem), (int)pem.len);
    EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, NULL, (char[]){""}) : NULL;
    bool usable = key && X509_check_private_key(SSL_CTX_get0_certificate(context), key) == 1 &&
                  SSL_CTX_use_PrivateKey(context, key) == 1;
    EVP_PKEY_free(key);
    BIO_free(bio);
    return usable
               ? 0
               : fail(error, "service.tls.key: %s; it must be the certificate's key, in PEM, not encrypted",
                      openssl_reason());
}

/* See tls_server_caller: checked there, a refusal gets a request id and a record. */
static int check_later(UNUSED X509_STORE_CTX *chain, UNUSED void *data)
{
    return 1;
}

static int ask_for_certificates(SSL_CTX *context, const json_t *settings, struct error *error)
{
    const char *authorities = json_text_at(settings, "client_ca");
    const char *revoked = json_text_at(settings, "crl");
    X509_STORE *store = SSL_CTX_get_cert_store(context);
    X509_LOOKUP *files = X509_STORE_add_lookup(store, X509_LOOKUP_file());
    if (!files || X509_load_cert_file(files, authorities, X509_FILETYPE_PEM) <= 0)
        return fail(error, "service.tls.client_ca: cannot use %s: %s; it must hold PEM certificates",
                    authorities, openssl_reason());
    if (revoked && X509_load_crl_file(files, revoked, X509_FILETYPE_PEM) <= 0)
        return fail(error, "service.tls.crl: cannot use %s: %s; it must hold revocation lists in PEM",
                    revoked, openssl_reason());
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN | (revoked ? X509_V_FLAG_CRL_CHECK : 0));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, check_later, NULL);
    return 0;
}

static SSL_CTX *new_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context)
        return NULL;
    /* No session is resumed, so every connection shows its certificate, and no ticket key outlives one. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
                                     SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_CLEANSE_PLAINTEXT |
                                     SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context,
                     SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_max_cert_list(context, CLIENT_CHAIN_MAX);
    bool recent = SSL_CTX_get_min_proto_version(context) >= TLS1_2_VERSION ||
                  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    if (!recent || !SSL_CTX_set_num_tickets(context, 0) || !SSL_CTX_set_cipher_list(context, CIPHERS))
        SSL_CTX_free(TAKE(context));
    return context;
}

SSL_CTX *tls_server_new(const json_t *settings, struct error *error)
{
    SSL_CTX *context = new_context();
    if (!context)
        error_set(error, "cannot start OpenSSL: %s; check its configuration", openssl_reason());
    else if (use_certificate(context, json_text_at(settings, "cert"), error) < 0 ||
             use_key(context, json_text_at(settings, "key"), error) < 0 ||
             (json_text_at(settings, "client_ca") && ask_for_certificates(context, settings, error) < 0))
        SSL_CTX_free(TAKE(context));
    return context;
}

static int check_chain(const SSL_CTX *context, const SSL *ssl, struct error *error)
{
    X509_STORE_CTX *check = X509_STORE_CTX_new();
    bool ready = check &&
                 X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(context), SSL_get0_peer_certificate(ssl),
                                     SSL_get_peer_cert_chain(ssl)) == 1 &&
                 X509_STORE_CTX_set_default(check, "ssl_client") == 1;
    if (ready)
        X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check), 2);
    int r = ready && X509_verify_cert(check) == 1
                ? 0
                : fail(error, "the client certificate is not accepted: %s",
                       X509_verify_cert_error_string(ready ? X509_STORE_CTX_get_error(check)
                                                           : X509_V_ERR_UNSPECIFIED));
    X509_STORE_CTX_free(check);
    ERR_clear_error();
    return r;
}

struct caller *tls_server_caller(const SSL_CTX *context, const SSL *ssl, struct error *error)
{
    const X509 *certificate = ssl ? SSL_get0_peer_certificate(ssl) : NULL;
    if (!certificate) {
        error_set(error, "the request has neither a token nor a client certificate");
        return NULL;
    }
    if (check_chain(context, ssl, error) < 0)
        return NULL;
    time_t recheck = time(NULL) + RECHECK_S;
    time_t expiry = time_of(X509_get0_notAfter(certificate));
    json_auto_t *claims = certificate_claims(certificate);
    struct caller *caller = caller_new(claims, NULL, expiry < recheck ? expiry : recheck);
    if (!caller)
        error_set(error, "the client certificate has no name, or one that is not plain text");
    return caller;
}
