#include "providers/jwt.h"

#include "common/pem.h"
#include "common/secret_ref.h"

#include <openssl/pem.h>
#include <string.h>

#define RSA_BITS_LEAST 2048
#define RSA_BITS_MOST 8192

EVP_PKEY *jwt_load_rsa_key(const struct buf *stored, struct error *error)
{
    AUTO_BUF struct buf pem = BUF(SECRET_MAX);
    if (pem_tidy_rsa_key(stored, &pem, error) < 0)
        return NULL;
    char no_passphrase[] = "";
    BIO *source = BIO_new_mem_buf(pem.data, (int)pem.len);
    EVP_PKEY *key = source ? PEM_read_bio_PrivateKey(source, NULL, NULL, no_passphrase) : NULL;
    BIO_free(source);
    if (key && EVP_PKEY_is_a(key, "RSA") && EVP_PKEY_get_bits(key) >= RSA_BITS_LEAST &&
        EVP_PKEY_get_bits(key) <= RSA_BITS_MOST)
        return key;
    EVP_PKEY_free(key);
    error_set(error,
              "it is damaged, or is not an RSA key of %d to %d bits; store it again from the .pem file",
              RSA_BITS_LEAST, RSA_BITS_MOST);
    return NULL;
}

static void add_base64url(struct buf *out, const void *bytes, size_t len)
{
    unsigned char *text = xcalloc(len + 3, 2);
    EVP_EncodeBlock(text, bytes, (int)len);
    for (const unsigned char *c = text; *c && *c != '='; c++)
        buf_add_char(out, (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c));
    free_wiped(text);
}

int jwt_sign_rs256(EVP_PKEY *key, const json_t *claims, struct buf *jwt, struct error *error)
{
    static const char header[] = "{\"alg\":\"RS256\",\"typ\":\"JWT\"}";
    AUTO_BUF struct buf payload = BUF(16 * KIB);
    if (json_add_line(&payload, claims) < 0)
        return fail(error, "the claims of a JWT are too large");
    add_base64url(jwt, header, strlen(header));
    buf_add_char(jwt, '.');
    add_base64url(jwt, payload.data, payload.len - 1);

    unsigned char signature[RSA_BITS_MOST / 8];
    size_t len = sizeof(signature);
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    bool done = signer && EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
                EVP_DigestSign(signer, signature, &len, (const unsigned char *)jwt->data, jwt->len) == 1;
    EVP_MD_CTX_free(signer);
    if (done) {
        buf_add_char(jwt, '.');
        add_base64url(jwt, signature, len);
    }
    explicit_bzero(signature, sizeof(signature));
    return done && !jwt->full
               ? 0
               : fail(error, "cannot sign with the key; check that OpenSSL allows RSA with SHA-256");
}
