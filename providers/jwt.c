#include "providers/jwt.h"

#include "common/text.h"
#include "providers/encode.h"

#include <openssl/sha.h>
#include <string.h>

static void add_part(struct buf *jwt, const json_t *part)
{
    AUTO_BUF struct buf text = BUF(16 * KIB);
    compact_json_add(&text, part);
    base64url_add(jwt, buf_text(&text), text.len);
    jwt->full = jwt->full || text.full;
}

int jwt_sign(const struct signing_key *signer, enum padding padding, json_t *header, const json_t *claims,
             struct buf *jwt, struct error *error)
{
    json_auto_t *whole =
        json_pack("{ss ss}", "alg", padding == PADDING_PSS ? "PS256" : "RS256", "typ", "JWT");
    json_object_update_missing(whole, header);
    add_part(jwt, whole);
    buf_add_char(jwt, '.');
    add_part(jwt, claims);

    AUTO_BUF struct buf signature = BUF(RSA_BITS_MOST / 8);
    if (!jwt->full && signing_key_sign(signer, padding, jwt, &signature, error) < 0)
        return -1;
    buf_add_char(jwt, '.');
    base64url_add(jwt, buf_text(&signature), signature.len);
    return jwt->full ? fail(error, "the claims of a JWT are too large; shorten them in the policy") : 0;
}

json_t *jwt_thumbprint(const void *bytes, size_t len)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    AUTO_BUF struct buf text = BUF(KIB);
    if (EVP_Digest(bytes, len, hash, NULL, EVP_sha256(), NULL))
        base64url_add(&text, hash, sizeof(hash));
    return json_string(buf_text(&text));
}

int jwt_decode(const char *text, size_t len, struct buf *bytes)
{
    /* The last characters whose spare bits are zero, by the length of the last group. */
    static const char *const endings[] = {TEXT_ALNUM "-_", "", "AQgw", "AEIMQUYcgkosw048"};
    if (len == 0 || !strchr(endings[len % 4], text[len - 1]))
        return -1;
    AUTO_BUF struct buf padded = BUF(len + 3);
    buf_add(&padded, text, len);
    if (strspn(padded.data, TEXT_ALNUM "-_") != len)
        return -1;
    for (char *c = padded.data; (c = strpbrk(c, "-_")); c++)
        *c = *c == '-' ? '+' : '/';
    buf_add(&padded, "==", (4 - len % 4) % 4);
    return base64_decode(padded.data, bytes);
}
