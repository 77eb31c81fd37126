#include "broker/service/oidc/jwk.h"

#include "common/text.h"
#include "providers/jwt.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>
#include <string.h>

#define MODULUS_BITS_LEAST 2048
#define MODULUS_BITS_MOST 8192
#define EXPONENT_BITS_MOST 64
#define COORDINATE_LEN 32

static int decode_member(const json_t *jwk, const char *name, struct buf *bytes)
{
    const char *text = json_text_or(jwk, name, "");
    return jwt_decode(text, strcspn(text, "="), bytes);
}

static BIGNUM *number_at(const json_t *jwk, const char *name)
{
    AUTO_BUF struct buf bytes = BUF(MODULUS_BITS_MOST / 8 + 1);
    return decode_member(jwk, name, &bytes) < 0
               ? NULL
               : BN_bin2bn((unsigned char *)bytes.data, (int)bytes.len, NULL);
}

static EVP_PKEY *key_from(const char *type, OSSL_PARAM *parameters)
{
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = parameters ? EVP_PKEY_CTX_new_from_name(NULL, type, NULL) : NULL;
    if (context && EVP_PKEY_fromdata_init(context) == 1)
        (void)EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    return key;
}

static EVP_PKEY *read_rsa(const json_t *jwk)
{
    BIGNUM *n = number_at(jwk, "n");
    BIGNUM *e = number_at(jwk, "e");
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    bool sound = n && e && builder && BN_num_bits(n) >= MODULUS_BITS_LEAST && BN_is_odd(e) && !BN_is_one(e) &&
                 BN_num_bits(e) <= EXPONENT_BITS_MOST &&
                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, n) &&
                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, e);
    OSSL_PARAM *parameters = sound ? OSSL_PARAM_BLD_to_param(builder) : NULL;
    EVP_PKEY *key = key_from("RSA", parameters);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_free(e);
    BN_free(n);
    return key;
}

/* OpenSSL refuses a point that is not on the curve. */
static EVP_PKEY *read_p256(const json_t *jwk)
{
    AUTO_BUF struct buf point = BUF(1 + 2 * COORDINATE_LEN);
    buf_add_char(&point, POINT_CONVERSION_UNCOMPRESSED);
    if (decode_member(jwk, "x", &point) < 0 || point.len != 1 + COORDINATE_LEN ||
        decode_member(jwk, "y", &point) < 0 || point.len != point.max)
        return NULL;
    char group[] = "P-256";
    return key_from("EC",
                    (OSSL_PARAM[]){OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, group, strlen(group)),
                                   OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point.data, point.len),
                                   OSSL_PARAM_END});
}

static EVP_PKEY *read_ed25519(const json_t *jwk)
{
    AUTO_BUF struct buf x = BUF(COORDINATE_LEN);
    return decode_member(jwk, "x", &x) < 0
               ? NULL
               : EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, (unsigned char *)x.data, x.len);
}

/* A key that names no algorithm gets the first of its type. */
static const struct jwk_algorithm {
    const char *name;
    const char *type;
    const char *curve;
    EVP_PKEY *(*read)(const json_t *jwk);
    const char *digest;
    int padding;
} algorithms[] = {
    {"RS256", "RSA", NULL, read_rsa, "SHA256", RSA_PKCS1_PADDING},
    {"PS256", "RSA", NULL, read_rsa, "SHA256", RSA_PKCS1_PSS_PADDING},
    {"ES256", "EC", "P-256", read_p256, "SHA256", 0},
    {"EdDSA", "OKP", "Ed25519", read_ed25519, NULL, 0},
};

bool jwk_algorithm_is_known(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(algorithms); i++)
        if (text_equal(algorithms[i].name, name))
            return true;
    return false;
}

static const struct jwk_algorithm *algorithm_of(const json_t *jwk)
{
    for (const struct jwk_algorithm *it = algorithms; it < algorithms + ARRAY_SIZE(algorithms); it++)
        if (text_equal(it->type, json_text_at(jwk, "kty")) &&
            (!it->curve || text_equal(it->curve, json_text_at(jwk, "crv"))) &&
            (!json_object_get(jwk, "alg") || text_equal(it->name, json_text_at(jwk, "alg"))))
            return it;
    return NULL;
}

/* With "d", the issuer has published the private half, and anybody can sign. */
static bool is_for_verifying(const json_t *jwk)
{
    const json_t *operations = json_object_get(jwk, "key_ops");
    return (!json_object_get(jwk, "use") || text_equal(json_text_at(jwk, "use"), "sig")) &&
           (!operations || json_list_has(operations, "verify")) && !json_object_get(jwk, "d");
}

int jwk_set_read(struct jwk_set *set, json_t *document, struct error *error)
{
    json_t *keys = json_object_get(document, "keys");
    if (!json_is_array(keys) || json_array_size(keys) > JWK_SET_MOST)
        return fail(error, "it is not {\"keys\": [...]} with up to %d keys", JWK_SET_MOST);
    set->document = json_incref(document);
    JSON_EACH (jwk, keys) {
        const struct jwk_algorithm *algorithm = is_for_verifying(jwk) ? algorithm_of(jwk) : NULL;
        EVP_PKEY *key = algorithm ? algorithm->read(jwk) : NULL;
        if (key)
            set->keys[set->count++] = (struct jwk){algorithm, json_text_at(jwk, "kid"), key};
    }
    ERR_clear_error();
    return 0;
}

void jwk_set_clear(struct jwk_set *set)
{
    while (set->count > 0)
        EVP_PKEY_free(set->keys[--set->count].key);
    json_decref(TAKE(set->document));
}

const struct jwk *jwk_set_find(const struct jwk_set *set, const char *id, const char *algorithm)
{
    const struct jwk *found = NULL;
    for (const struct jwk *jwk = set->keys; jwk < set->keys + set->count; jwk++) {
        bool fits = text_equal(jwk->algorithm->name, algorithm);
        if (!id && fits && found)
            return NULL;
        if (id ? text_equal(jwk->id, id) && (fits || !found) : fits)
            found = jwk;
    }
    return found;
}

const char *jwk_algorithm_name(const struct jwk *jwk)
{
    return jwk->algorithm->name;
}

/* JWS has R and S side by side, and OpenSSL takes DER. */
static void add_ecdsa_der(const struct buf *signature, struct buf *der)
{
    const unsigned char *raw = (unsigned char *)signature->data;
    ECDSA_SIG *pair = signature->len == (size_t)2 * COORDINATE_LEN ? ECDSA_SIG_new() : NULL;
    if (!pair)
        return;
    unsigned char *bytes = NULL;
    int len = ECDSA_SIG_set0(pair, BN_bin2bn(raw, COORDINATE_LEN, NULL),
                             BN_bin2bn(raw + COORDINATE_LEN, COORDINATE_LEN, NULL))
                  ? i2d_ECDSA_SIG(pair, &bytes)
                  : 0;
    if (len > 0)
        buf_add(der, bytes, (size_t)len);
    OPENSSL_free(bytes);
    ECDSA_SIG_free(pair);
}

static bool set_padding(EVP_PKEY_CTX *context, int padding)
{
    return padding == 0 || (EVP_PKEY_CTX_set_rsa_padding(context, padding) > 0 &&
                            (padding != RSA_PKCS1_PSS_PADDING ||
                             EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) > 0));
}

bool jwk_verifies(const struct jwk *jwk, const char *text, size_t len, const struct buf *signature)
{
    AUTO_BUF struct buf der = BUF(KIB);
    if (jwk->algorithm->read == read_p256) {
        add_ecdsa_der(signature, &der);
        signature = &der;
    }
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *scheme = NULL;
    bool verified =
        context && signature->len > 0 &&
        EVP_DigestVerifyInit_ex(context, &scheme, jwk->algorithm->digest, NULL, NULL, jwk->key, NULL) == 1 &&
        set_padding(scheme, jwk->algorithm->padding) &&
        EVP_DigestVerify(context, (unsigned char *)signature->data, signature->len,
                         (const unsigned char *)text, len) == 1;
    EVP_MD_CTX_free(context);
    ERR_clear_error();
    return verified;
}
