#include "broker/service/store/seal.h"

#include "common/text.h"
#include "providers/encode.h"

#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>
#include <string.h>

#define FORMAT "1."
#define NONCE_LEN 12
#define TAG_LEN 16
#define SEALED_MAX (512 * KIB)

static void free_cipher(EVP_CIPHER_CTX **cipher)
{
    EVP_CIPHER_CTX_free(*cipher);
}

static bool derive(const char *secret, size_t len, const char *purpose, unsigned char *out, size_t out_len)
{
    EVP_PKEY_CTX *hkdf = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, NULL);
    bool done = hkdf && EVP_PKEY_derive_init(hkdf) > 0 && EVP_PKEY_CTX_set_hkdf_md(hkdf, EVP_sha256()) > 0 &&
                EVP_PKEY_CTX_set1_hkdf_key(hkdf, (const unsigned char *)secret, (int)len) > 0 &&
                EVP_PKEY_CTX_add1_hkdf_info(hkdf, (const unsigned char *)purpose, (int)strlen(purpose)) > 0 &&
                EVP_PKEY_derive(hkdf, out, &out_len) > 0;
    EVP_PKEY_CTX_free(hkdf);
    return done;
}

int seal_keys_add(struct seal_keys *keys, const struct buf *secret, struct error *error)
{
    size_t len = secret->len;
    while (len > 0 && strchr(" \t\r\n", secret->data[len - 1]))
        len--;
    if (len < SEAL_SECRET_LEAST)
        return fail(error, "the key is shorter than %d characters; make one with `openssl rand -hex 32`",
                    SEAL_SECRET_LEAST);
    if (keys->count == SEAL_KEYS_MAX)
        return fail(error, "there are more than %d keys; remove the oldest", SEAL_KEYS_MAX);
    struct seal_key *key = &keys->key[keys->count];
    unsigned char id[sizeof(key->id) / 2];
    if (!derive(secret->data, len, "stint seal 1 key", key->bytes, sizeof(key->bytes)) ||
        !derive(secret->data, len, "stint seal 1 id", id, sizeof(id)))
        return fail(error, "OpenSSL offers no HKDF; check its installation");
    text_hex(id, sizeof(id), key->id);
    keys->count++;
    return 0;
}

/* Works in place on a box: the nonce, the tag, then the text. */
static bool transform(const struct seal_key *key, const char *label, struct buf *box, int encrypt)
{
    CLEANUP(free_cipher) EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    unsigned char *nonce = (unsigned char *)box->data;
    unsigned char *tag = nonce + NONCE_LEN;
    unsigned char *text = tag + TAG_LEN;
    int len = 0;
    return cipher && EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->bytes, nonce, encrypt) > 0 &&
           EVP_CipherUpdate(cipher, NULL, &len, (const unsigned char *)label, (int)strlen(label)) > 0 &&
           EVP_CipherUpdate(cipher, text, &len, text, (int)(box->len - NONCE_LEN - TAG_LEN)) > 0 &&
           (encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_LEN, tag) > 0) &&
           EVP_CipherFinal_ex(cipher, text + len, &len) > 0 &&
           (!encrypt || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_LEN, tag) > 0);
}

json_t *seal_close(const struct seal_keys *keys, const char *label, const json_t *object)
{
    unsigned char head[NONCE_LEN + TAG_LEN] = {0};
    AUTO_BUF struct buf box = BUF(SEALED_MAX / 2);
    if (RAND_bytes(head, NONCE_LEN) <= 0 || buf_add(&box, head, sizeof(head)) < 0 ||
        json_add_line(&box, object) < 0 || !transform(&keys->key[0], label, &box, 1))
        return NULL;
    AUTO_BUF struct buf sealed = BUF(SEALED_MAX);
    buf_printf(&sealed, FORMAT "%s.", keys->key[0].id);
    base64_add(&sealed, box.data, box.len);
    return json_string(sealed.data);
}

/* The base64, if this key sealed it. */
static const char *sealed_by(const struct seal_key *key, const char *sealed)
{
    const char *id = text_after(sealed, FORMAT);
    const char *dot = id ? text_after(id, key->id) : NULL;
    return dot ? text_after(dot, ".") : NULL;
}

bool seal_is_current(const struct seal_keys *keys, const char *sealed)
{
    return sealed_by(&keys->key[0], sealed);
}

json_t *seal_open(const struct seal_keys *keys, const char *label, const char *sealed, struct error *error)
{
    for (const struct seal_key *key = keys->key; key < keys->key + keys->count; key++) {
        const char *encoded = sealed_by(key, sealed);
        if (!encoded)
            continue;
        AUTO_BUF struct buf box = BUF(SEALED_MAX);
        json_t *object = NULL;
        if (base64_decode(encoded, &box) == 0 && box.len > NONCE_LEN + TAG_LEN &&
            transform(key, label, &box, 0))
            object = json_parse_object(box.data + NONCE_LEN + TAG_LEN, box.len - NONCE_LEN - TAG_LEN);
        if (!object)
            error_set(error, "the stored token was altered, and cannot be decrypted");
        return object;
    }
    error_set(error, "the key that encrypted the stored token is not in service.seal_keys; put it back");
    return NULL;
}
