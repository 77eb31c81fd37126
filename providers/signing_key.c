#include "providers/signing_key.h"

#include "common/pem.h"
#include "common/secret_ref.h"
#include "common/source_ref.h"
#include "common/text.h"
#include "providers/kms.h"
#include "providers/pkcs11.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <string.h>

static struct signing_key *signing_key_new(struct signing_key contents)
{
    struct signing_key *signer = xcalloc(1, sizeof(*signer));
    *signer = contents;
    return signer;
}

struct signing_key *signing_key_from_pem(const struct buf *stored, struct error *error)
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
        return signing_key_new((struct signing_key){.key = key});
    EVP_PKEY_free(key);
    error_set(error,
              "it is damaged, or is not an RSA key of %d to %d bits; store it again from the .pem file",
              RSA_BITS_LEAST, RSA_BITS_MOST);
    return NULL;
}

struct signing_key *signing_key_open(const struct provider *provider, const char *setting,
                                     struct error *error)
{
    const char *reference = json_text_or(provider->settings, setting, "");
    if (ref_only_signs(reference))
        return signing_key_new((struct signing_key){.reference = reference, .network = provider->network});
    AUTO_BUF struct buf stored = BUF(SECRET_MAX);
    if (provider_secret(provider, setting, &stored, error) < 0)
        return NULL;
    struct signing_key *signer = signing_key_from_pem(&stored, error);
    if (!signer)
        (void)provider_blame(provider, setting, error);
    return signer;
}

void signing_key_close(struct signing_key **signer)
{
    if (*signer)
        EVP_PKEY_free((*signer)->key);
    free(TAKE(*signer));
}

static int sign_here(EVP_PKEY *key, enum padding padding, const struct buf *message, struct buf *signature,
                     struct error *error)
{
    unsigned char bytes[RSA_BITS_MOST / 8];
    size_t len = sizeof(bytes);
    EVP_PKEY_CTX *options = NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done =
        context && EVP_DigestSignInit(context, &options, EVP_sha256(), NULL, key) == 1 &&
        (padding == PADDING_PKCS1 ||
         (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) == 1 &&
          EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) == 1)) &&
        EVP_DigestSign(context, bytes, &len, (const unsigned char *)message->data, message->len) == 1 &&
        buf_add(signature, bytes, len) == 0;
    EVP_MD_CTX_free(context);
    explicit_bzero(bytes, sizeof(bytes));
    return done ? 0 : fail(error, "cannot sign with the key; check that OpenSSL allows RSA with SHA-256");
}

int signing_key_sign(const struct signing_key *signer, enum padding padding, const struct buf *message,
                     struct buf *signature, struct error *error)
{
    int r = signer->key ? sign_here(signer->key, padding, message, signature, error)
            : text_after(signer->reference, "pkcs11:")
                ? pkcs11_sign(signer->reference, padding, message, signature, error)
                : kms_sign(signer, padding, message, signature, error);
    if (r == 0 && signature->len < RSA_BITS_LEAST / 8)
        return fail(error, "the key is shorter than %d bits; make a longer one", RSA_BITS_LEAST);
    return r;
}

static int add_number(const EVP_PKEY *key, const char *name, struct buf *out)
{
    unsigned char bytes[RSA_BITS_MOST / 8];
    BIGNUM *number = NULL;
    bool fits = EVP_PKEY_get_bn_param(key, name, &number) == 1 && BN_num_bytes(number) <= (int)sizeof(bytes);
    int r = fits ? buf_add(out, bytes, (size_t)BN_bn2bin(number, bytes)) : -1;
    BN_free(number);
    return r;
}

int signing_key_public(const struct signing_key *signer, struct buf *modulus, struct buf *exponent,
                       struct error *error)
{
    if (!signer->key && text_after(signer->reference, "pkcs11:"))
        return pkcs11_public(signer->reference, modulus, exponent, error);
    EVP_PKEY *fetched = signer->key ? NULL : kms_public(signer, error);
    const EVP_PKEY *key = signer->key ? signer->key : fetched;
    if (!key)
        return -1;
    bool done = add_number(key, OSSL_PKEY_PARAM_RSA_N, modulus) == 0 &&
                add_number(key, OSSL_PKEY_PARAM_RSA_E, exponent) == 0;
    EVP_PKEY_free(fetched);
    return done ? 0 : fail(error, "it is not an RSA key of up to %d bits; make one", RSA_BITS_MOST);
}
